// Copying blocks into another function, and the metadata and attributes that such code needs.

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

#include "../text.h"

using namespace llvm;
using takt::Text;

namespace {
struct Copies {
  Function *Into;
  ValueToValueMapTy Map;
  SmallVector<Instruction *> Made;
};
} // namespace

extern "C" {

Function *takt_function_like(Function *Model, FunctionType *Ty) {
  LLVMContext &Context = Model->getContext();
  Function *F = Function::Create(Ty, GlobalValue::InternalLinkage, "", Model->getParent());
  for (Attribute Each : Model->getAttributes().getFnAttrs())
    if (Each.isStringAttribute() || is_contained({Attribute::UWTable, Attribute::VScaleRange,
                                                  Attribute::NullPointerIsValid,
                                                  Attribute::OptimizeForSize},
                                                 Each.getKindAsEnum()))
      F->addFnAttr(Each);
  if (Model->hasPersonalityFn())
    F->setPersonalityFn(Model->getPersonalityFn());
  if (DISubprogram *Old = Model->getSubprogram()) {
    auto *Signature = DISubroutineType::get(Context, DINode::FlagZero, 0, MDTuple::get(Context, {}));
    F->setSubprogram(DISubprogram::getDistinct(
        Context, Old->getFile(), Old->getName(), "", Old->getFile(), Old->getLine(), Signature,
        Old->getLine(), nullptr, 0, 0, DINode::FlagArtificial,
        DISubprogram::toSPFlags(/*Local=*/true, /*Definition=*/true, /*Optimized=*/true),
        Old->getUnit()));
  }
  return F;
}

Copies *takt_copies_new(Function *Into) { return new Copies{Into, ValueToValueMapTy(), {}}; }

void takt_copies_delete(Copies *C) { delete C; }

void takt_copies_map(Copies *C, Value *From, Value *To) { C->Map[From] = To; }

Value *takt_copies_find(Copies *C, Value *From) { return C->Map.lookup(From); }

Instruction *takt_copies_add(Copies *C, Instruction *I, BasicBlock *End) {
  Instruction *Copy = I->clone();
  Copy->insertInto(End, End->end());
  C->Map[I] = C->Made.emplace_back(Copy);
  return Copy;
}

void takt_copies_connect(Copies *C) {
  DenseMap<const MDNode *, MDNode *> Scopes;
  DISubprogram *Scope = C->Into->getSubprogram();
  auto Moved = [&](DebugLoc Location) {
    return DebugLoc::replaceInlinedAtSubprogram(Location, *Scope, Scope->getContext(), Scopes);
  };
  for (Instruction *I : std::exchange(C->Made, {})) {
    RemapInstruction(I, C->Map, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
    I->setMetadata(LLVMContext::MD_DIAssignID, nullptr);
    if (!Scope)
      continue;
    if (I->getDebugLoc())
      I->setDebugLoc(Moved(I->getDebugLoc()));
    updateLoopMetadataDebugLocations(*I, [&](Metadata *Each) -> Metadata * {
      auto *Location = dyn_cast_or_null<DILocation>(Each);
      return Location ? Moved(Location).get() : Each;
    });
  }
}

void takt_forget_effects(Value *V) {
  AttributeMask Whole, Each;
  for (auto Kind : {Attribute::Memory, Attribute::WillReturn, Attribute::MustProgress,
                    Attribute::NoSync, Attribute::NoFree, Attribute::Speculatable})
    Whole.addAttribute(Kind);
  for (auto Kind : {Attribute::NoAlias, Attribute::Captures, Attribute::ReadOnly, Attribute::WriteOnly,
                    Attribute::ReadNone, Attribute::DeadOnUnwind, Attribute::DeadOnReturn,
                    Attribute::Initializes, Attribute::Writable})
    Each.addAttribute(Kind);
  auto Forget = [&](auto &Holder) {
    Holder.removeFnAttrs(Whole);
    for (unsigned Index = 0; Index < Holder.arg_size(); ++Index)
      Holder.removeParamAttrs(Index, Each);
  };
  if (auto *F = dyn_cast<Function>(V))
    Forget(*F);
  else
    Forget(*cast<CallBase>(V));
}

void takt_end_block_at(Instruction *I) { changeToUnreachable(I); }

void takt_remove_unreachable_blocks(Function *F) { removeUnreachableBlocks(*F); }

void takt_set_unlikely(Instruction *Branch) {
  Branch->setMetadata(LLVMContext::MD_prof,
                      MDBuilder(Branch->getContext()).createBranchWeights(1, 2000));
}

void takt_set_alias_class(Instruction *I, Text Name) {
  MDBuilder Builder(I->getContext());
  MDNode *Type = Builder.createTBAAScalarTypeNode(Name, Builder.createTBAARoot("Takt"));
  I->setAAMetadata(AAMDNodes());
  I->setMetadata(LLVMContext::MD_tbaa, Builder.createTBAAStructTagNode(Type, Type, 0));
}

bool takt_has_loop_property(Instruction *Latch, Text Name) {
  MDNode *Loop = Latch->getMetadata(LLVMContext::MD_loop);
  return Loop && findOptionMDForLoopID(Loop, Name);
}

void takt_set_loop_property(Instruction *Latch, Text Name, bool IsSet) {
  LLVMContext &Context = Latch->getContext();
  SmallVector<MDNode *, 1> Added;
  if (IsSet)
    Added.push_back(MDNode::get(Context, MDString::get(Context, Name)));
  Latch->setMetadata(LLVMContext::MD_loop,
                     makePostTransformationMetadata(Context, Latch->getMetadata(LLVMContext::MD_loop),
                                                    {StringRef(Name)}, Added));
}

void takt_align_loop(Instruction *Latch, unsigned Bytes) {
  LLVMContext &Context = Latch->getContext();
  Metadata *Property[] = {MDString::get(Context, "llvm.loop.align"),
                          MDBuilder(Context).createConstant(ConstantInt::get(Type::getInt32Ty(Context), Bytes))};
  Latch->setMetadata(LLVMContext::MD_loop,
                     makePostTransformationMetadata(Context, Latch->getMetadata(LLVMContext::MD_loop),
                                                    {"llvm.loop.align"}, MDNode::get(Context, Property)));
}

bool takt_touches_only_errno(CallBase *Call) {
  return Call->getMemoryEffects().getWithoutLoc(IRMemLocation::ErrnoMem).doesNotAccessMemory();
}

bool takt_call_has_attribute(CallBase *Call, unsigned Kind) {
  return Call->hasFnAttr(static_cast<Attribute::AttrKind>(Kind));
}

bool takt_passes_by_value(CallBase *Call) { return Call->hasByValArgument(); }

bool takt_may_capture(CallBase *Call, Value *Pointer) {
  return any_of(Call->data_ops(), [&](Use &Each) {
    return Each == Pointer && !Call->doesNotCapture(Call->getDataOperandNo(&Each));
  });
}

bool takt_must_be_tail_call(CallBase *Call) { return Call->isMustTailCall(); }

bool takt_assembly_has_effects(InlineAsm *Assembly) { return Assembly->hasSideEffects(); }

bool takt_may_reassociate(Instruction *I) { return isa<FPMathOperator>(I) && I->hasAllowReassoc(); }

bool takt_is_identified_object(Value *V) { return isIdentifiedObject(V); }

bool takt_is_address_taken(BasicBlock *Block) { return Block->hasAddressTaken(); }

void takt_remark(BasicBlock *Block, DILocation *Location, bool IsMissed, Text Message) {
  StringRef Words = Message;
  if (IsMissed)
    Block->getContext().diagnose(
        OptimizationRemarkMissed("takt", "NotSpeculated", DebugLoc(Location), Block) << Words);
  else
    Block->getContext().diagnose(
        OptimizationRemark("takt", "Speculated", DebugLoc(Location), Block) << Words);
}
}
