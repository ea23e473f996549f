// Machine IR for Rust, which LLVM's C API does not cover. ffi.rs declares these functions.

#include "llvm/CodeGen/LivePhysRegs.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/Target/TargetMachine.h"

#include "../text.h"

using namespace llvm;
using takt::text;
using takt::Text;

namespace {

/// Receives the items of a list, each a pointer or a number.
struct Sink {
  void *List;
  void (*Push)(void *, uintptr_t);

  void operator()(const void *Item) const { Push(List, reinterpret_cast<uintptr_t>(Item)); }
  void operator()(Register Item) const { Push(List, Item.id()); }
};

enum class Kind : uint32_t { Register, Immediate, Block, FrameIndex, Global, Symbol, Other };

struct Operand {
  Kind Is;
  /// RegState bits of a register; the target's flags otherwise.
  uint32_t Flags;
  uint32_t SubRegister;
  /// A register, an immediate, a frame index or an offset.
  int64_t Number;
  /// A block, a global, a symbol's name or a copy of any other operand.
  const void *Pointer;
};

struct FrameObject {
  int64_t Offset;
  uint64_t Size;
  bool Dead, Spill, Fixed, Aliased, VariableSized;
};

struct Frame {
  int32_t FirstIndex, EndIndex;
  int64_t LocalAreaOffset;
  uint64_t Size;
  bool Realigned;
};

struct Properties {
  bool Call, Return, Branch, ConditionalBranch, IndirectBranch, Terminator, Meta, Loads, Stores,
      SideEffects, CustomInserter, Ordered, DescribesMemory;
};

const TargetInstrInfo &instructions(const MachineFunction *F) {
  return *F->getSubtarget().getInstrInfo();
}

const TargetRegisterInfo &registers(const MachineFunction *F) {
  return *F->getSubtarget().getRegisterInfo();
}

MachineOperand toMachineOperand(const Operand &O) {
  switch (O.Is) {
  case Kind::Register:
    return MachineOperand::CreateReg(O.Number, O.Flags & RegState::Define,
                                     O.Flags & RegState::Implicit, O.Flags & RegState::Kill,
                                     O.Flags & RegState::Dead, O.Flags & RegState::Undef,
                                     O.Flags & RegState::EarlyClobber, O.SubRegister);
  case Kind::Immediate:
    return MachineOperand::CreateImm(O.Number);
  case Kind::Block:
    return MachineOperand::CreateMBB(
        static_cast<MachineBasicBlock *>(const_cast<void *>(O.Pointer)), O.Flags);
  case Kind::FrameIndex:
    return MachineOperand::CreateFI(O.Number);
  case Kind::Global:
    return MachineOperand::CreateGA(static_cast<const GlobalValue *>(O.Pointer), O.Number, O.Flags);
  case Kind::Symbol:
    return MachineOperand::CreateES(static_cast<const char *>(O.Pointer), O.Flags);
  case Kind::Other:
    break;
  }
  return *static_cast<const MachineOperand *>(O.Pointer);
}

MachineBasicBlock::instr_iterator position(MachineBasicBlock *B, MachineInstr *Before) {
  return Before ? Before->getIterator() : B->instr_end();
}

} // namespace

extern "C" {

// Functions

const Function *takt_mf_ir(MachineFunction *F) { return &F->getFunction(); }

void takt_mf_blocks(MachineFunction *F, Sink Out) {
  for (MachineBasicBlock &B : *F)
    Out(&B);
}

uint32_t takt_mf_number(MachineFunction *F) { return F->getFunctionNumber(); }

bool takt_mf_is_optimized(MachineFunction *F) {
  return F->getTarget().getOptLevel() != CodeGenOptLevel::None && !F->getFunction().hasOptNone();
}

Text takt_mf_private_prefix(MachineFunction *F) {
  return text(F->getTarget().getMCAsmInfo()->getPrivateLabelPrefix());
}

const char *takt_mf_intern(MachineFunction *F, Text Name) {
  return F->createExternalSymbolName(Name);
}

const char *takt_mf_print(MachineFunction *F) {
  std::string Printed;
  raw_string_ostream Stream(Printed);
  F->print(Stream);
  return F->createExternalSymbolName(Printed);
}

Frame takt_mf_frame(MachineFunction *F) {
  const MachineFrameInfo &Info = F->getFrameInfo();
  return {Info.getObjectIndexBegin(), Info.getObjectIndexEnd(),
          F->getSubtarget().getFrameLowering()->getOffsetOfLocalArea(), Info.getStackSize(),
          registers(F).hasStackRealignment(*F)};
}

FrameObject takt_mf_frame_object(MachineFunction *F, int32_t Index) {
  const MachineFrameInfo &Info = F->getFrameInfo();
  if (Info.isDeadObjectIndex(Index))
    return {0, 0, true, false, false, false, false};
  return {Info.getObjectOffset(Index),
          static_cast<uint64_t>(Info.getObjectSize(Index)),
          false,
          Info.isSpillSlotObjectIndex(Index),
          Info.isFixedObjectIndex(Index),
          Info.isAliasedObjectIndex(Index),
          Info.isVariableSizedObjectIndex(Index)};
}

void takt_mf_set_frame_size(MachineFunction *F, uint64_t Size) { F->getFrameInfo().setStackSize(Size); }

float takt_mb_share(MachineBasicBlock *B, MachineBasicBlock *Successor) {
  BranchProbability Share = B->getSuccProbability(find(B->successors(), Successor));
  return float(Share.getNumerator()) / Share.getDenominator();
}

MachineBasicBlock *takt_mf_add_block(MachineFunction *F) {
  F->push_back(F->CreateMachineBasicBlock());
  return &F->back();
}

void takt_mf_preserve_at_call(MachineFunction *F, MachineInstr *Call, const uint32_t *Clobbered, size_t Count) {
  const TargetRegisterInfo &Registers = *F->getSubtarget().getRegisterInfo();
  uint32_t *Mask = F->allocateRegMask();
  std::fill_n(Mask, MachineOperand::getRegMaskSize(Registers.getNumRegs()), ~0u);
  // Passes walk the bits that are set, and the first is no register.
  Mask[0] &= ~1u;
  for (uint32_t R : ArrayRef(Clobbered, Count))
    for (MCRegAliasIterator Alias(R, &Registers, true); Alias.isValid(); ++Alias)
      Mask[(*Alias).id() / 32] &= ~(1u << (*Alias).id() % 32);
  for (MachineOperand &O : Call->operands())
    if (O.isRegMask())
      O.setRegMask(Mask);
}

void takt_mf_save_no_registers(MachineFunction *F) { F->getRegInfo().setCalleeSavedRegs({}); }

void takt_mf_move_frame_object(MachineFunction *F, int32_t Index, int64_t Offset) {
  F->getFrameInfo().setObjectOffset(Index, Offset);
}

int32_t takt_mf_new_spill_slot(MachineFunction *F, uint64_t Size, uint64_t Alignment) {
  return F->getFrameInfo().CreateSpillStackObject(Size, Align(Alignment));
}

// The target's tables. A search that fails gives -1 or null.

int32_t takt_mf_find_opcode(MachineFunction *F, Text Name) {
  const TargetInstrInfo &Info = instructions(F);
  for (unsigned Opcode = 0; Opcode < Info.getNumOpcodes(); ++Opcode)
    if (Info.getName(Opcode) == StringRef(Name))
      return Opcode;
  return -1;
}

int32_t takt_mf_find_register(MachineFunction *F, Text Name) {
  const TargetRegisterInfo &Info = registers(F);
  for (unsigned Number = 1; Number < Info.getNumRegs(); ++Number)
    if (StringRef(Name) == Info.getName(Number))
      return Number;
  return -1;
}

int32_t takt_mf_find_sub_register_index(MachineFunction *F, Text Name) {
  const TargetRegisterInfo &Info = registers(F);
  for (unsigned Index = 1; Index < Info.getNumSubRegIndices(); ++Index)
    if (StringRef(Name) == Info.getSubRegIndexName(Index))
      return Index;
  return -1;
}

int32_t takt_mf_find_class(MachineFunction *F, Text Name) {
  for (const TargetRegisterClass *Class : registers(F).regclasses())
    if (StringRef(Name) == registers(F).getRegClassName(Class))
      return Class->getID();
  return -1;
}

Text takt_mf_class_name(MachineFunction *F, uint32_t Class) {
  return text(registers(F).getRegClassName(registers(F).getRegClass(Class)));
}

uint32_t takt_mf_class_bits(MachineFunction *F, uint32_t Class) {
  return registers(F).getRegSizeInBits(*registers(F).getRegClass(Class)).getKnownMinValue();
}

bool takt_mf_class_contains(MachineFunction *F, uint32_t Class, uint32_t R) {
  return registers(F).getRegClass(Class)->contains(Register(R));
}

int32_t takt_mf_operand_class(MachineFunction *F, uint32_t Opcode, uint32_t Index) {
  const TargetRegisterClass *Class = instructions(F).getRegClass(instructions(F).get(Opcode), Index);
  return Class ? Class->getID() : -1;
}

// Physical registers

Text takt_mf_register_name(MachineFunction *F, uint32_t R) {
  return text(registers(F).getName(R));
}

uint32_t takt_mf_sub_register(MachineFunction *F, uint32_t R, uint32_t Index) {
  return registers(F).getSubReg(R, Index);
}

void takt_mf_sub_registers(MachineFunction *F, uint32_t R, Sink Out) {
  for (MCPhysReg Part : registers(F).subregs(R))
    Out(Register(Part));
}

void takt_mf_super_registers(MachineFunction *F, uint32_t R, Sink Out) {
  for (MCPhysReg Whole : registers(F).superregs(R))
    Out(Register(Whole));
}

bool takt_mf_overlap(MachineFunction *F, uint32_t A, uint32_t B) {
  return registers(F).regsOverlap(A, B);
}

// Virtual registers

uint32_t takt_mf_new_register(MachineFunction *F, uint32_t Class) {
  return F->getRegInfo().createVirtualRegister(registers(F).getRegClass(Class)).id();
}

int32_t takt_mf_class_of(MachineFunction *F, uint32_t R) {
  const TargetRegisterClass *Class = F->getRegInfo().getRegClassOrNull(R);
  return Class ? Class->getID() : -1;
}

bool takt_mf_constrain(MachineFunction *F, uint32_t R, uint32_t Class) {
  return F->getRegInfo().constrainRegClass(R, registers(F).getRegClass(Class));
}

MachineInstr *takt_mf_definition(MachineFunction *F, uint32_t R) {
  return F->getRegInfo().getUniqueVRegDef(R);
}

void takt_mf_users(MachineFunction *F, uint32_t R, Sink Out) {
  for (MachineOperand &Use : F->getRegInfo().use_nodbg_operands(R))
    Out(Use.getParent());
}

void takt_mf_replace_register(MachineFunction *F, uint32_t Old, uint32_t New) {
  F->getRegInfo().replaceRegWith(Old, New);
}

void takt_mf_clear_kills(MachineFunction *F, uint32_t R) { F->getRegInfo().clearKillFlags(R); }

// Blocks

int32_t takt_mb_number(MachineBasicBlock *B) { return B->getNumber(); }

const BasicBlock *takt_mb_ir(MachineBasicBlock *B) { return B->getBasicBlock(); }

void takt_mb_instructions(MachineBasicBlock *B, Sink Out) {
  for (MachineInstr &I : B->instrs())
    Out(&I);
}

void takt_mb_successors(MachineBasicBlock *B, Sink Out) {
  for (MachineBasicBlock *Successor : B->successors())
    Out(Successor);
}

void takt_mb_predecessors(MachineBasicBlock *B, Sink Out) {
  for (MachineBasicBlock *Predecessor : B->predecessors())
    Out(Predecessor);
}

void takt_mb_live_ins(MachineBasicBlock *B, Sink Out) {
  for (const MachineBasicBlock::RegisterMaskPair &Live : B->liveins_dbg())
    Out(Register(Live.PhysReg));
}

void takt_mb_live_outs(MachineBasicBlock *B, Sink Out) {
  LivePhysRegs Live(registers(B->getParent()));
  Live.addLiveOuts(*B);
  for (MCPhysReg R : Live)
    Out(Register(R));
}

void takt_mb_add_live_in(MachineBasicBlock *B, uint32_t R) {
  B->addLiveIn(MCRegister(R));
  B->sortUniqueLiveIns();
}

void takt_mb_move_before(MachineBasicBlock *B, MachineBasicBlock *Other) {
  SmallVector<std::pair<MachineBasicBlock *, MachineBasicBlock *>, 3> Parted;
  for (MachineBasicBlock *End : {B->getPrevNode(), B, Other->getPrevNode()})
    Parted.emplace_back(End, End->getNextNode());
  B->moveBefore(Other);
  for (auto [End, Next] : Parted)
    End->updateTerminator(Next);
}

void takt_mb_place_after(MachineBasicBlock *B, MachineBasicBlock *Other) { B->moveAfter(Other); }

void takt_mb_add_successor(MachineBasicBlock *B, MachineBasicBlock *Successor) {
  B->addSuccessor(Successor);
}

void takt_mb_remove_successor(MachineBasicBlock *B, MachineBasicBlock *Successor) {
  if (B->isSuccessor(Successor))
    B->removeSuccessor(Successor, true);
}

MachineInstr *takt_mb_build(MachineBasicBlock *B, MachineInstr *Before, const DILocation *Location,
                            uint32_t Opcode, const Operand *Operands, size_t Count) {
  MachineFunction *F = B->getParent();
  MachineInstr *I = F->CreateMachineInstr(instructions(F).get(Opcode), DebugLoc(Location));
  B->insert(position(B, Before), I);
  for (const Operand &O : ArrayRef(Operands, Count))
    I->addOperand(*F, toMachineOperand(O));
  if (I->isInlineAsm())
    F->setHasInlineAsm(true);
  return I;
}

void takt_mb_spill(MachineBasicBlock *B, MachineInstr *Before, uint32_t R, int32_t Slot) {
  MachineFunction *F = B->getParent();
  instructions(F).storeRegToStackSlot(*B, position(B, Before), R, false, Slot,
                                      F->getRegInfo().getRegClass(R), Register());
}

void takt_mb_reload(MachineBasicBlock *B, MachineInstr *Before, uint32_t R, int32_t Slot) {
  MachineFunction *F = B->getParent();
  instructions(F).loadRegFromStackSlot(*B, position(B, Before), R, Slot,
                                       F->getRegInfo().getRegClass(R), Register());
}

void takt_mb_insert(MachineBasicBlock *B, MachineInstr *Before, MachineInstr *I) {
  B->insert(position(B, Before), I);
}

// Instructions

MachineBasicBlock *takt_mi_block(MachineInstr *I) { return I->getParent(); }
MachineInstr *takt_mi_next(MachineInstr *I) { return I->getNextNode(); }
MachineInstr *takt_mi_previous(MachineInstr *I) { return I->getPrevNode(); }
uint32_t takt_mi_operand_count(MachineInstr *I) { return I->getNumOperands(); }
uint32_t takt_mi_flags(MachineInstr *I) { return I->getFlags(); }
void takt_mi_set_flags(MachineInstr *I, uint32_t Flags) { I->setFlags(Flags); }
const DILocation *takt_mi_location(MachineInstr *I) { return I->getDebugLoc().get(); }

Text takt_mi_name(MachineFunction *F, MachineInstr *I) {
  return text(instructions(F).getName(I->getOpcode()));
}

uint32_t takt_mi_size(MachineInstr *I) { return instructions(I->getMF()).getInstSizeInBytes(*I); }

Properties takt_mi_properties(MachineInstr *I) {
  return {I->isCall(),
          I->isReturn(),
          I->isBranch(),
          I->isConditionalBranch(),
          I->isIndirectBranch(),
          I->isTerminator(),
          I->isMetaInstruction(),
          I->mayLoad(),
          I->mayStore(),
          I->hasUnmodeledSideEffects(),
          I->usesCustomInsertionHook(),
          I->hasOrderedMemoryRef(),
          !I->memoperands_empty()};
}

bool takt_mi_reads(MachineFunction *F, MachineInstr *I, uint32_t R) {
  return I->readsRegister(R, &registers(F));
}

bool takt_mi_writes(MachineFunction *F, MachineInstr *I, uint32_t R) {
  return I->modifiesRegister(R, &registers(F));
}

Operand takt_mi_operand(MachineFunction *F, MachineInstr *I, uint32_t Index) {
  const MachineOperand &O = I->getOperand(Index);
  if (O.isReg())
    return {Kind::Register, getRegState(O), O.getSubReg(), O.getReg().id(), nullptr};
  if (O.isImm())
    return {Kind::Immediate, 0, 0, O.getImm(), nullptr};
  if (O.isMBB())
    return {Kind::Block, O.getTargetFlags(), 0, 0, O.getMBB()};
  if (O.isFI())
    return {Kind::FrameIndex, 0, 0, O.getIndex(), nullptr};
  if (O.isGlobal())
    return {Kind::Global, O.getTargetFlags(), 0, O.getOffset(), O.getGlobal()};
  if (O.isSymbol() && O.getOffset() == 0)
    return {Kind::Symbol, O.getTargetFlags(), 0, 0, O.getSymbolName()};
  if (O.isMCSymbol() && I->isCall())
    return {Kind::Symbol, O.getTargetFlags(), 0, 0,
            F->createExternalSymbolName(O.getMCSymbol()->getName())};
  // The copy lives as long as the function, whatever becomes of the instruction.
  MachineOperand *Copy = F->allocateOperandArray(MachineFunction::OperandCapacity::get(1));
  return {Kind::Other, 0, 0, 0, new (Copy) MachineOperand(O)};
}

void takt_mi_add_operand(MachineFunction *F, MachineInstr *I, Operand O) {
  I->addOperand(*F, toMachineOperand(O));
}

void takt_mi_set_immediate(MachineInstr *I, uint32_t Index, int64_t Value) {
  I->getOperand(Index).setImm(Value);
}

void takt_mi_set_symbol(MachineInstr *I, uint32_t Index, const char *Name) {
  I->getOperand(Index).ChangeToES(Name);
}

void takt_mi_set_register(MachineInstr *I, uint32_t Index, Operand New) {
  MachineOperand &O = I->getOperand(Index);
  O.setReg(New.Number);
  O.setSubReg(New.SubRegister);
  O.setIsUndef(New.Flags & RegState::Undef);
  if (O.isDef())
    O.setIsDead(New.Flags & RegState::Dead);
  else
    O.setIsKill(New.Flags & RegState::Kill);
}

void takt_mi_tie(MachineInstr *I, uint32_t Definition, uint32_t Use) {
  I->tieOperands(Definition, Use);
}

void takt_mi_copy_memory_operands(MachineFunction *F, MachineInstr *To, MachineInstr *From) {
  To->cloneMemRefs(*F, *From);
}

// The instruction stays allocated until the function is freed, so Rust's handles never dangle.
void takt_mi_remove(MachineInstr *I) {
  if (I->shouldUpdateAdditionalCallInfo())
    I->getMF()->eraseAdditionalCallInfo(I);
  I->removeFromBundle();
}

} // extern "C"
