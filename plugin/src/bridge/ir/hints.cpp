// The metadata that `#pragma clang loop` and `__builtin_expect` leave.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"

#include "../text.h"

using namespace llvm;

extern "C" {

void takt_set_unrolling(BasicBlock *Header, takt::Text Property, unsigned Count) {
  DominatorTree Dominators(*Header->getParent());
  LoopInfo Loops(Dominators);
  Loop *L = Loops.getLoopFor(Header);
  LLVMContext &Context = Header->getContext();
  SmallVector<Metadata *, 2> Fields{MDString::get(Context, StringRef(Property))};
  if (Count > 0)
    Fields.push_back(ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), Count)));
  L->setLoopID(makePostTransformationMetadata(Context, L->getLoopID(), {"llvm.loop.unroll."},
                                              {MDNode::get(Context, Fields)}));
}

void takt_set_weights(Instruction *Branch, unsigned True, unsigned False) {
  Branch->setMetadata(LLVMContext::MD_prof, MDBuilder(Branch->getContext()).createBranchWeights(True, False));
}

void takt_report_in_module(Module *M, takt::Text Message) { M->getContext().emitError(StringRef(Message)); }
}
