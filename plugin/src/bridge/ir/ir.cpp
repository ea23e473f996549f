// What LLVM's C API lacks for work on IR.

#include "llvm-c/Core.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

static AttributeMask valueAssumptions() {
  AttributeMask Mask = AttributeFuncs::getUBImplyingAttributes();
  for (auto Kind : {Attribute::NonNull, Attribute::Range, Attribute::NoFPClass,
                    Attribute::Returned, Attribute::Initializes, Attribute::Writable})
    Mask.addAttribute(Kind);
  return Mask;
}

// The alignment of an argument passed in memory is a part of the calling convention.
template <typename T> static void dropValueAssumptions(T &Holder, unsigned Arguments) {
  AttributeMask Mask = valueAssumptions();
  Holder.removeRetAttrs(Mask);
  Holder.removeRetAttr(Attribute::Alignment);
  for (unsigned Index = 0; Index < Arguments; ++Index) {
    Holder.removeParamAttrs(Index, Mask);
    if (!Holder.getAttributes().hasParamAttr(Index, Attribute::ByVal))
      Holder.removeParamAttr(Index, Attribute::Alignment);
  }
}

extern "C" {

bool takt_constant_words(Value *V, uint64_t Words[2]) {
  auto *C = dyn_cast<ConstantInt>(V);
  if (!C || !C->getType()->isIntegerTy() || C->getBitWidth() > 128)
    return false;
  APInt Wide = C->getValue().zext(128);
  std::copy_n(Wide.getRawData(), 2, Words);
  return true;
}

bool takt_is_constant_data(Value *V) { return isa<ConstantData>(V); }

Value *takt_underlying_object(Value *V) { return getUnderlyingObject(V, 0); }

Value *takt_base_and_offset(Module *M, Value *Pointer, int64_t *Offset) {
  return GetPointerBaseWithConstantOffset(Pointer, *Offset, M->getDataLayout());
}

uint64_t takt_readable_bytes(Module *M, Value *Object) {
  bool CanBeNull, CanBeFreed;
  uint64_t Bytes =
      Object->getPointerDereferenceableBytes(M->getDataLayout(), CanBeNull, CanBeFreed);
  return CanBeNull ? 0 : Bytes;
}

Constant *takt_constant_at(GlobalVariable *Global, Type *Ty, int64_t Offset) {
  return ConstantFoldLoadFromConst(Global->getInitializer(), Ty, APInt(64, Offset, true),
                                   Global->getDataLayout());
}

void takt_erase(Instruction *I) {
  if (!I->use_empty())
    I->replaceAllUsesWith(PoisonValue::get(I->getType()));
  BasicBlock *Parent = I->getParent();
  I->eraseFromParent();
  // If a new terminator was put before the old one, that one's debug records now trail behind it.
  Parent->flushTerminatorDbgRecords();
}

void takt_move_before(Instruction *I, Instruction *Other) { I->moveBefore(Other->getIterator()); }

void takt_remove_incoming(PHINode *Phi, BasicBlock *From) {
  Phi->removeIncomingValueIf([&](unsigned Index) { return Phi->getIncomingBlock(Index) == From; },
                             /*DeletePHIIfEmpty=*/false);
}

bool takt_accesses_vtable_pointer(Instruction *I) {
  MDNode *Tag = I->getMetadata(LLVMContext::MD_tbaa);
  return Tag && Tag->isTBAAVtableAccess();
}

bool takt_may_write_memory(Instruction *I) { return I->mayWriteToMemory(); }

bool takt_may_read_memory(Instruction *I) { return I->mayReadFromMemory(); }

bool takt_is_speculatable(Instruction *I) {
  return isSafeToSpeculativelyExecuteWithVariableReplaced(I);
}

void takt_drop_assumptions(Instruction *I) {
  I->dropPoisonGeneratingAnnotations();
  for (unsigned Kind : {LLVMContext::MD_noundef, LLVMContext::MD_invariant_load,
                        LLVMContext::MD_dereferenceable, LLVMContext::MD_dereferenceable_or_null})
    I->setMetadata(Kind, nullptr);
  if (auto *Call = dyn_cast<CallBase>(I))
    dropValueAssumptions(*Call, Call->arg_size());
}

const char *takt_intrinsic_name(Function *F, size_t *Length) {
  StringRef Name = F->getIntrinsicID() ? Intrinsic::getBaseName(F->getIntrinsicID()) : "";
  *Length = Name.size();
  return Name.data();
}

const char *takt_inline(CallBase *Call, size_t *Length) {
  InlineFunctionInfo Info;
  InlineResult Result = isInlineViable(*Call->getCalledFunction());
  if (Result.isSuccess())
    Result = InlineFunction(*Call, Info, /*MergeAttributes=*/true);
  const char *Failure = Result.isSuccess() ? "" : Result.getFailureReason();
  *Length = strlen(Failure);
  return Failure;
}

Value *takt_extend_call(CallBase *Old, Function *Callee, Value **More, size_t Count) {
  SmallVector<Value *> Arguments(Old->args());
  Arguments.append(More, More + Count);
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(Old))
    New = InvokeInst::Create(Callee, Invoke->getNormalDest(), Invoke->getUnwindDest(), Arguments, "",
                             Old->getIterator());
  else
    New = CallInst::Create(Callee, Arguments, "", Old->getIterator());
  New->setCallingConv(Callee->getCallingConv());
  New->setAttributes(Old->getAttributes().removeFnAttributes(Old->getContext()));
  New->setDebugLoc(Old->getDebugLoc());
  Old->replaceAllUsesWith(New);
  Old->eraseFromParent();
  return New;
}

bool takt_optimises(TargetMachine *Machine) { return Machine->getOptLevel() != CodeGenOptLevel::None; }

bool takt_has_address(BasicBlock *Block) { return Block->hasAddressTaken(); }

BasicBlock *takt_split_block(BasicBlock *Block, Instruction *First) {
  return Block->splitBasicBlock(First);
}

char *takt_demangled_name(Function *F) { return LLVMCreateMessage(demangle(F->getName()).c_str()); }

bool takt_is_interposable(Function *F) { return F->isInterposable(); }

void takt_drop_signature_assumptions(Function *F) { dropValueAssumptions(*F, F->arg_size()); }

Function *takt_copy_function(Function *F, Type **More, size_t Count) {
  SmallVector<Type *> Parameters(F->getFunctionType()->params());
  Parameters.append(More, More + Count);
  auto *Ty = FunctionType::get(F->getReturnType(), Parameters, F->isVarArg());
  Function *Copy =
      Function::Create(Ty, GlobalValue::ExternalLinkage, F->getAddressSpace(), "", F->getParent());
  ValueToValueMapTy Map;
  for (auto [Old, New] : zip(F->args(), Copy->args()))
    Map[&Old] = &New;
  SmallVector<ReturnInst *> Returns;
  CloneFunctionInto(Copy, F, Map, CloneFunctionChangeType::GlobalChanges, Returns);
  Copy->setLinkage(GlobalValue::InternalLinkage);
  return Copy;
}

void takt_move_function_first(Function *F) {
  auto &Functions = F->getParent()->getFunctionList();
  Functions.splice(Functions.begin(), Functions, F->getIterator());
}

void takt_clear_function(Function *F) {
  for (BasicBlock &Block : *F)
    Block.dropAllReferences();
  while (!F->empty())
    F->back().eraseFromParent();
  new UnreachableInst(F->getContext(), BasicBlock::Create(F->getContext(), "", F));
}

void takt_promote(Function *F, AllocaInst **Variables, size_t Count) {
  DominatorTree Dominators(*F);
  PromoteMemToReg(ArrayRef(Variables, Count), Dominators);
}

char *takt_verify_function(Function *F) {
  std::string Faults;
  raw_string_ostream Out(Faults);
  verifyFunction(*F, &Out);
  return LLVMCreateMessage(Faults.c_str());
}

DILocation *takt_function_location(Function *F) {
  DISubprogram *Scope = F->getSubprogram();
  return Scope ? DILocation::get(F->getContext(), Scope->getLine(), 0, Scope) : nullptr;
}

DILocation *takt_location_at(Function *F, const char *Path, size_t Length, unsigned Line) {
  DISubprogram *Scope = F->getSubprogram();
  if (!Scope)
    return nullptr;
  auto *File = DIFile::get(F->getContext(), StringRef(Path, Length), Scope->getUnit()->getDirectory());
  return DILocation::get(F->getContext(), Line, 0, DILexicalBlockFile::get(F->getContext(), Scope, File, 0));
}

DILocation *takt_loop_location(Instruction *Latch) {
  if (MDNode *Loop = Latch->getMetadata(LLVMContext::MD_loop))
    for (const MDOperand &Property : Loop->operands())
      if (auto *Location = dyn_cast_or_null<DILocation>(Property))
        return Location;
  return nullptr;
}

Function *takt_related(Function *F, const char *Key) {
  MDNode *Node = F->getMetadata(Key);
  return Node ? mdconst::dyn_extract_or_null<Function>(Node->getOperand(0)) : nullptr;
}

void takt_set_related(Function *F, const char *Key, Function *Other) {
  F->setMetadata(Key, MDNode::get(F->getContext(), ValueAsMetadata::get(Other)));
}

void takt_report(Function *F, DILocation *Location, bool IsError, const char *Text, size_t Length) {
  F->getContext().diagnose(DiagnosticInfoUnsupported(*F, StringRef(Text, Length), DebugLoc(Location),
                                                     IsError ? DS_Error : DS_Warning));
}

void takt_keep(Module *M, GlobalValue **Symbols, size_t Count) {
  appendToCompilerUsed(*M, ArrayRef(Symbols, Count));
}

void takt_release(Module *M, GlobalValue **Symbols, size_t Count) {
  SmallPtrSet<Constant *, 16> Released(Symbols, Symbols + Count);
  removeFromUsedLists(*M, [&](Constant *C) { return Released.contains(C); });
  for (GlobalValue *Symbol : ArrayRef(Symbols, Count))
    Symbol->removeDeadConstantUsers();
}

bool takt_has_feature(TargetMachine *Machine, Function *F, const char *Feature) {
  const TargetSubtargetInfo *Subtarget = Machine->getSubtargetImpl(*F);
  for (const SubtargetFeatureKV &Known : Subtarget->getAllProcessorFeatures())
    if (StringRef(Known.Key) == Feature)
      return Subtarget->hasFeature(Known.Value);
  return false;
}
}
