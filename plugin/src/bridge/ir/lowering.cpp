// What a code generator needs of IR, and LLVM's C API lacks.

#include "llvm/IR/Constants.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/IntegerDivision.h"

#include "../text.h"

using namespace llvm;
using takt::Text;

namespace {
enum class Flag : uint32_t { NoUnsignedWrap, NoSignedWrap, Disjoint, NotNegative, Contract };
} // namespace

extern "C" {

bool takt_has_flag(Instruction *I, Flag Wanted) {
  bool MayWrap = isa<OverflowingBinaryOperator, TruncInst>(I);
  switch (Wanted) {
  case Flag::NoUnsignedWrap:
    return MayWrap && I->hasNoUnsignedWrap();
  case Flag::NoSignedWrap:
    return MayWrap && I->hasNoSignedWrap();
  case Flag::Disjoint:
    return isa<PossiblyDisjointInst>(I) && cast<PossiblyDisjointInst>(I)->isDisjoint();
  case Flag::NotNegative:
    return isa<PossiblyNonNegInst>(I) && I->hasNonNeg();
  case Flag::Contract:
    return isa<FPMathOperator>(I) && I->hasAllowContract();
  }
  return false;
}

bool takt_constant_word(Value *V, unsigned Index, uint32_t *Word) {
  auto *Int = dyn_cast<ConstantInt>(V);
  auto *Float = dyn_cast<ConstantFP>(V);
  if ((!Int && !Float) || V->getType()->isVectorTy())
    return false;
  APInt Bits = Int ? Int->getValue() : Float->getValueAPF().bitcastToAPInt();
  *Word = Bits.zextOrTrunc(32 * (Index + 1)).extractBitsAsZExtValue(32, 32 * Index);
  return true;
}

/// True for a field, whose offset `Bytes` is. Otherwise it is the stride.
bool takt_gep_step(GetElementPtrInst *Gep, unsigned Index, uint64_t *Bytes) {
  auto Step = std::next(gep_type_begin(Gep), Index);
  const DataLayout &Layout = Gep->getDataLayout();
  StructType *Fields = Step.getStructTypeOrNull();
  *Bytes = Fields ? Layout.getStructLayout(Fields)->getElementOffset(
                        cast<ConstantInt>(Step.getOperand())->getZExtValue())
                  : Step.getSequentialElementStride(Layout);
  return Fields;
}

Value *takt_expression_as_instruction(ConstantExpr *Expression, Instruction *Before) {
  Instruction *I = Expression->getAsInstruction();
  I->insertBefore(Before->getIterator());
  return I;
}

void takt_expand_division(BinaryOperator *I) {
  if (I->getOpcode() == Instruction::UDiv || I->getOpcode() == Instruction::SDiv)
    expandDivision(I);
  else
    expandRemainder(I);
}

void takt_report_on_module(Module *M, Text Message) {
  M->getContext().emitError(StringRef(Message));
}

bool takt_has_assembly(Module *M) { return !StringRef(M->getModuleInlineAsm()).trim().empty(); }
}
