// What LLVM's C API lacks for work on assembly, and on the symbols that it names.

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

#include "../text.h"

using namespace llvm;
using takt::Text;

namespace {
struct AssemblyArgument {
  Value *Given;
  /// The type in memory that it points to, or null.
  Type *Pointee;
};
} // namespace

extern "C" {

Type *takt_assembly_pointee(CallBase *Call, uint32_t Index) { return Call->getParamElementType(Index); }

Value *takt_assembly_like(CallBase *Old, Type *Result, Text Template, Text Constraints,
                          const AssemblyArgument *Arguments, size_t Count, bool TouchesMemory) {
  SmallVector<Value *> Values;
  SmallVector<Type *> Types;
  for (const AssemblyArgument &Argument : ArrayRef(Arguments, Count)) {
    Values.push_back(Argument.Given);
    Types.push_back(Argument.Given->getType());
  }
  bool HasEffects = cast<InlineAsm>(Old->getCalledOperand())->hasSideEffects();
  auto *Assembly = InlineAsm::get(FunctionType::get(Result, Types, false), Template, Constraints, HasEffects || TouchesMemory);
  CallBase *New;
  if (auto *Goto = dyn_cast<CallBrInst>(Old))
    New = CallBrInst::Create(Assembly, Goto->getDefaultDest(), Goto->getIndirectDests(), Values, "", Old->getIterator());
  else
    New = CallInst::Create(Assembly, Values, "", Old->getIterator());
  LLVMContext &Context = Old->getContext();
  New->setAttributes(AttributeList::get(Context, Old->getAttributes().getFnAttrs(), {}, {}));
  if (TouchesMemory)
    New->removeFnAttr(Attribute::Memory);
  for (size_t Index = 0; Index < Count; ++Index)
    if (Type *Pointee = Arguments[Index].Pointee)
      New->addParamAttr(Index, Attribute::get(Context, Attribute::ElementType, Pointee));
  New->copyMetadata(*Old);
  return New;
}

void takt_substitute_in_data(Module *M, Constant *const *Pairs, size_t Count) {
  ValueToValueMapTy Map;
  for (size_t Index = 0; Index < Count; ++Index)
    Map[Pairs[2 * Index]] = Pairs[2 * Index + 1];
  for (GlobalVariable &Variable : M->globals())
    if (Variable.hasInitializer() && !Variable.getName().starts_with("llvm."))
      Variable.setInitializer(MapValue(Variable.getInitializer(), Map));
}
}
