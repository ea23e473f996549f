// ScalarEvolution and value tracking.

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BasicAliasAnalysis.h"
#include "llvm/Analysis/DependenceAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/LoopPeel.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

using namespace llvm;

namespace {
struct Analyses {
  TargetLibraryInfoImpl LibraryImpl;
  TargetLibraryInfo Library;
  AssumptionCache Assumptions;
  DominatorTree Dominators;
  LoopInfo Loops;
  ScalarEvolution Evolution;
  BasicAAResult BasicAliases;
  TypeBasedAAResult TypeAliases;
  AAResults Aliases;

  explicit Analyses(Function &F)
      : LibraryImpl(F.getParent()->getTargetTriple()), Library(LibraryImpl), Assumptions(F),
        Dominators(F), Loops(Dominators), Evolution(F, Library, Assumptions, Dominators, Loops),
        BasicAliases(F.getDataLayout(), F, Library, Assumptions, &Dominators), TypeAliases(false),
        Aliases(Library) {
    Aliases.addAAResult(BasicAliases);
    Aliases.addAAResult(TypeAliases);
  }
};

struct NothingAliases : AAResultBase {
  AliasResult alias(const MemoryLocation &, const MemoryLocation &, AAQueryInfo &,
                    const Instruction *) {
    return AliasResult::NoAlias;
  }
};

struct Range {
  uint64_t UnsignedMin, UnsignedMax;
  int64_t SignedMin, SignedMax;
};

const SCEV *computed(const SCEV *S) { return isa<SCEVCouldNotCompute>(S) ? nullptr : S; }
} // namespace

extern "C" {

Analyses *takt_analyses_new(Function *F) { return new Analyses(*F); }

void takt_analyses_delete(Analyses *A) { delete A; }

bool takt_dominates(Analyses *A, Value *Definition, Instruction *User) {
  return A->Dominators.dominates(Definition, User);
}

bool takt_may_touch(Analyses *A, Instruction *I, Instruction *Access) {
  return isModOrRefSet(A->Aliases.getModRefInfo(I, MemoryLocation::get(Access)));
}

BasicBlock *takt_innermost_header(Analyses *A, BasicBlock *Block) {
  Loop *L = A->Loops.getLoopFor(Block);
  return L ? L->getHeader() : nullptr;
}

BasicBlock *takt_outer_header(Analyses *A, BasicBlock *Header) {
  Loop *L = A->Loops.getLoopFor(Header)->getParentLoop();
  return L ? L->getHeader() : nullptr;
}

bool takt_block_dominates(Analyses *A, BasicBlock *One, BasicBlock *Other) {
  return A->Dominators.dominates(One, Other);
}

bool takt_scev_is_invariant(Analyses *A, const SCEV *S, BasicBlock *Header) {
  return A->Evolution.isLoopInvariant(S, A->Loops.getLoopFor(Header));
}

bool takt_types_may_alias(Analyses *A, Instruction *One, Instruction *Other) {
  SimpleAAQueryInfo Query(A->Aliases);
  return A->TypeAliases.alias(MemoryLocation::get(One), MemoryLocation::get(Other), Query,
                              nullptr) != AliasResult::NoAlias;
}

const SCEV *takt_scev_of(Analyses *A, Value *V) {
  return A->Evolution.isSCEVable(V->getType()) ? A->Evolution.getSCEV(V) : nullptr;
}

const SCEV *takt_scev_exit_count(Analyses *A, BasicBlock *Header, BasicBlock *Exiting, bool Exact) {
  return computed(
      A->Evolution.getExitCount(A->Loops.getLoopFor(Header), Exiting,
                                Exact ? ScalarEvolution::Exact : ScalarEvolution::ConstantMaximum));
}

const SCEV *takt_scev_at_entry(Analyses *A, const SCEV *S, BasicBlock *Header) {
  return A->Evolution.applyLoopGuards(S, A->Loops.getLoopFor(Header));
}

bool takt_unroll(Analyses *A, BasicBlock *Header, size_t MostRuns) {
  Loop *L = A->Loops.getLoopFor(Header);
  UnrollLoopOptions Options{};
  Options.Count = A->Evolution.getSmallConstantMaxTripCount(L);
  TargetTransformInfo Costs(Header->getDataLayout());
  return Options.Count > 0 && Options.Count <= MostRuns &&
         UnrollLoop(L, Options, &A->Loops, &A->Evolution, &A->Dominators, &A->Assumptions, &Costs,
                    nullptr, /*PreserveLCSSA=*/true) == LoopUnrollResult::FullyUnrolled;
}

bool takt_unroll_twice(Analyses *A, BasicBlock *Header) {
  UnrollLoopOptions Options{};
  Options.Count = 2;
  Options.Force = Options.AllowExpensiveTripCount = true;
  Loop *L = A->Loops.getLoopFor(Header);
  Options.Runtime = A->Evolution.getSmallConstantTripMultiple(L) % 2 != 0;
  TargetTransformInfo Costs(Header->getDataLayout());
  return UnrollLoop(L, Options, &A->Loops, &A->Evolution, &A->Dominators, &A->Assumptions, &Costs,
                    nullptr, /*PreserveLCSSA=*/true) != LoopUnrollResult::Unmodified;
}

bool takt_unroll_and_jam(Analyses *A, BasicBlock *Header, unsigned Count) {
  NothingAliases Answers;
  AAResults Aliases(A->Library);
  Aliases.addAAResult(Answers);
  DependenceInfo Dependences(Header->getParent(), &Aliases, &A->Evolution, &A->Loops);
  TargetTransformInfo Costs(Header->getDataLayout());
  OptimizationRemarkEmitter Remarks(Header->getParent());
  Loop *L = A->Loops.getLoopFor(Header);
  return isSafeToUnrollAndJam(L, A->Evolution, A->Dominators, Dependences, A->Loops) &&
         UnrollAndJamLoop(L, Count, A->Evolution.getSmallConstantTripCount(L),
                          A->Evolution.getSmallConstantTripMultiple(L), /*UnrollRemainder=*/false,
                          &A->Loops, &A->Evolution, &A->Dominators, &A->Assumptions, &Costs,
                          &Remarks) != LoopUnrollResult::Unmodified;
}

void takt_peel(Analyses *A, BasicBlock *Header) {
  ValueToValueMapTy Map;
  if (Loop *L = A->Loops.getLoopFor(Header); canPeel(L))
    peelLoop(L, 1, /*PeelLast=*/false, &A->Loops, &A->Evolution, A->Dominators, &A->Assumptions,
             /*PreserveLCSSA=*/true, Map);
}

Value *takt_scev_pointer_base(Analyses *A, const SCEV *S, const SCEV **Offset) {
  auto *Base = dyn_cast<SCEVUnknown>(A->Evolution.getPointerBase(S));
  *Offset = A->Evolution.removePointerBase(S);
  return Base ? Base->getValue() : nullptr;
}

bool takt_scev_range(Analyses *A, const SCEV *S, Range *Out) {
  if (A->Evolution.getTypeSizeInBits(S->getType()) > 64)
    return false;
  ConstantRange Unsigned = A->Evolution.getUnsignedRange(S);
  ConstantRange Signed = A->Evolution.getSignedRange(S);
  *Out = {Unsigned.getUnsignedMin().getZExtValue(), Unsigned.getUnsignedMax().getZExtValue(),
          Signed.getSignedMin().getSExtValue(), Signed.getSignedMax().getSExtValue()};
  return true;
}

Value *takt_scev_expand(Analyses *A, const SCEV *S, Instruction *Before) {
  SCEVExpander Expander(A->Evolution, "takt");
  Expander.disableCanonicalMode();
  return Expander.isSafeToExpandAt(S, Before) ? Expander.expandCodeFor(S, nullptr, Before) : nullptr;
}

bool takt_scev_distance(Analyses *A, const SCEV *To, const SCEV *From, int64_t *Out) {
  if (To->getType() != From->getType())
    return false;
  auto *Distance = dyn_cast<SCEVConstant>(A->Evolution.getMinusSCEV(To, From));
  if (!Distance || !Distance->getAPInt().isSignedIntN(64))
    return false;
  *Out = Distance->getAPInt().getSExtValue();
  return true;
}

bool takt_scev_is_linear(const SCEV *S) { return isa<SCEVAddExpr, SCEVCastExpr>(S); }

bool takt_scev_is_product(const SCEV *S) { return isa<SCEVMulExpr>(S); }

Type *takt_scev_type(const SCEV *S) { return S->getType(); }

size_t takt_scev_operands(const SCEV *S, const SCEV *const **Operands) {
  *Operands = S->operands().data();
  return S->operands().size();
}

Value *takt_scev_leaf(const SCEV *S) {
  if (auto *Constant = dyn_cast<SCEVConstant>(S))
    return Constant->getValue();
  auto *Unknown = dyn_cast<SCEVUnknown>(S);
  return Unknown ? Unknown->getValue() : nullptr;
}

BasicBlock *takt_scev_recurrence_header(const SCEV *S) {
  auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S);
  return Recurrence ? Recurrence->getLoop()->getHeader() : nullptr;
}

void takt_known_bits(Module *M, Value *V, uint64_t *Zero, uint64_t *One) {
  KnownBits Known = computeKnownBits(V, M->getDataLayout()).zextOrTrunc(64);
  *Zero = Known.Zero.getZExtValue();
  *One = Known.One.getZExtValue();
}

unsigned takt_leading_zeros(Module *M, Value *V) {
  return computeKnownBits(V, M->getDataLayout()).countMinLeadingZeros();
}

uint64_t takt_argument_alignment(CallBase *Call, unsigned Index) {
  Align Known = Call->getArgOperand(Index)->getPointerAlignment(Call->getDataLayout());
  return std::max(Known, Call->getParamAlign(Index).valueOrOne()).value();
}

unsigned takt_sign_bits(Module *M, Value *V) { return ComputeNumSignBits(V, M->getDataLayout()); }
}
