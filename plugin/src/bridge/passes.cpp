// Puts calls of Rust into LLVM's two pass managers. passes.rs is the other side.

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

#include "text.h"

using namespace llvm;
using takt::text;
using takt::Text;

namespace {

enum class Stage : uint32_t { Start, LinkStart, OptimizerEarly, OptimizerLast, CodeGeneration, Named };

struct Invocation {
  Stage At;
  Text Name;
  Module *M;
  TargetMachine *Machine;
  bool LinkFollows;
};

/// Each returns null, or the message of a panic.
struct Callbacks {
  const char *(*RunOnModule)(Invocation);
  const char *(*IsPassName)(Text, bool *);
  const char *(*PlaceMachinePasses)(Text Triple, TargetPassConfig *);
  const char *(*RunOnMachineFunction)(uint32_t Point, MachineFunction *, const TargetMachine *);
  const char *(*AllowsPass)(Text, const Function *, bool *);
  const char *(*AllowsBeforeLink)(Text, bool *);
  const char *(*AllowsOptimisation)(bool *);
  const char *(*GenerateCode)(Module *, raw_ostream *, bool *IsDone);
  Text AtLinkStart;
};

Callbacks Rust;

// A pass that panicked may have left invalid IR. The host prints this as an error and removes its
// output.
void check(const char *Panic) {
  if (Panic)
    reportFatalUsageError(Panic);
}

/// `opt` hides its target machine from plugins.
std::unique_ptr<TargetMachine> makeTargetMachine(const Module &M) {
  std::string Error;
  const Target *Found = TargetRegistry::lookupTarget(M.getTargetTriple(), Error);
  if (!Found)
    return nullptr;
  return std::unique_ptr<TargetMachine>(
      Found->createTargetMachine(M.getTargetTriple(), "", "", TargetOptions(), std::nullopt));
}

struct TaktPass : PassInfoMixin<TaktPass> {
  Stage At;
  /// Only a callback that comes later in the pipeline is told the phase.
  std::shared_ptr<bool> LinkFollows = std::make_shared<bool>(false);
  /// Says whether the passes that run now are those ahead of a link.
  std::shared_ptr<bool> BeforeLink = std::make_shared<bool>(false);
  std::string Name;

  explicit TaktPass(Stage At) : At(At) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    auto Machine = At == Stage::Named ? makeTargetMachine(M) : nullptr;
    check(Rust.RunOnModule({At, text(Name), &M, Machine.get(), *LinkFollows}));
    *BeforeLink = At == Stage::Start && *LinkFollows;
    return PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }
};

bool isPreLink(ThinOrFullLTOPhase Phase) {
  return Phase == ThinOrFullLTOPhase::ThinLTOPreLink || Phase == ThinOrFullLTOPhase::FullLTOPreLink;
}

const Function *functionOf(Any &Unit) {
  if (auto *L = any_cast<const Loop *>(&Unit))
    return (*L)->getHeader()->getParent();
  auto *F = any_cast<const Function *>(&Unit);
  return F ? *F : nullptr;
}

/// Runs in `doInitialization`, since the AsmPrinter reads the module in its own. It then answers
/// the question that each optional pass asks before it runs on a function.
class CodeGenerationHead : public ModulePass, OptPassGate {
  TargetMachine &Machine;
  Module *Current = nullptr;
  OptPassGate *Outer = nullptr;

public:
  static inline char ID;
  /// A pass on loops does not say whose they are.
  const Function *AtLoops = nullptr;

  explicit CodeGenerationHead(TargetMachine &Machine) : ModulePass(ID), Machine(Machine) {}

  StringRef getPassName() const override { return "Takt: head of code generation"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }
  bool runOnModule(Module &) override { return false; }

  bool doInitialization(Module &M) override {
    check(Rust.RunOnModule({Stage::CodeGeneration, text(""), &M, &Machine, false}));
    Current = &M;
    Outer = &M.getContext().getOptPassGate();
    M.getContext().setOptPassGate(*this);
    return true;
  }

  bool doFinalization(Module &M) override {
    M.getContext().setOptPassGate(*Outer);
    return false;
  }

  bool isEnabled() const override { return true; }

  bool shouldRunPass(StringRef Pass, StringRef Description) const override {
    bool Allowed = true;
    if ((Pass == "Loop Strength Reduction" || Pass == "Loop Terminator Folding") && AtLoops)
      check(Rust.AllowsPass(text("loop-reduce"), AtLoops, &Allowed));
    StringRef Name = Description;
    if (Name.consume_front("function (") && Name.consume_back(")"))
      if (const Function *F = Current->getFunction(Name))
        check(Rust.AllowsPass(text(Pass), F, &Allowed));
    return Allowed && (!Outer->isEnabled() || Outer->shouldRunPass(Pass, Description));
  }
};

struct BeforeLoops : FunctionPass {
  static inline char ID;
  CodeGenerationHead &Head;

  explicit BeforeLoops(CodeGenerationHead &Head) : FunctionPass(ID), Head(Head) {}

  StringRef getPassName() const override { return "Takt: before the passes on loops"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }

  bool runOnFunction(Function &F) override {
    Head.AtLoops = &F;
    return false;
  }
};

class MachinePoint : public MachineFunctionPass {
  uint32_t Point;
  std::string Name;

public:
  static inline char IDs[16];

  MachinePoint(uint32_t Point, StringRef Name)
      : MachineFunctionPass(IDs[Point]), Point(Point), Name(("Takt: " + Name).str()) {}

  StringRef getPassName() const override { return Name; }

  bool runOnMachineFunction(MachineFunction &F) override {
    check(Rust.RunOnMachineFunction(Point, &F, &F.getTarget()));
    return true;
  }
};

} // namespace

extern "C" {

void takt_install(Callbacks Given) {
  Rust = Given;
  // Never destroyed: LLVM's list of these may go first.
  new RegisterTargetPassConfigCallback(
      [](TargetMachine &Machine, legacy::PassManagerBase &Passes, TargetPassConfig *Config) {
        auto *Head = new CodeGenerationHead(Machine);
        Passes.add(Head);
        if (const PassInfo *Anchor = PassRegistry::getPassRegistry()->getPassInfo(StringRef("basic-aa")))
          Config->insertPass(Anchor->getTypeInfo(), new BeforeLoops(*Head));
        check(Rust.PlaceMachinePasses(text(Machine.getTargetTriple().str()), Config));
      });
}

void takt_register_passes(PassBuilder &Builder) {
  TaktPass Start(Stage::Start);
  Builder.registerPipelineStartEPCallback(
      [Start](ModulePassManager &Passes, OptimizationLevel) { Passes.addPass(TaktPass(Start)); });
  Builder.registerPipelineEarlySimplificationEPCallback(
      [Start](ModulePassManager &, OptimizationLevel, ThinOrFullLTOPhase Phase) {
        *Start.LinkFollows |= isPreLink(Phase);
      });
  Builder.registerFullLinkTimeOptimizationEarlyEPCallback(
      [&Builder](ModulePassManager &Passes, OptimizationLevel Level) {
        Passes.addPass(TaktPass(Stage::LinkStart));
        if (Level != OptimizationLevel::O0)
          cantFail(Builder.parsePassPipeline(Passes, Rust.AtLinkStart));
      });
  if (PassInstrumentationCallbacks *Hooks = Builder.getPassInstrumentationCallbacks())
    Hooks->registerShouldRunOptionalPassCallback([Start, Hooks](StringRef Pass, Any Unit) {
      bool Allowed = true;
      check(Rust.AllowsOptimisation(&Allowed));
      if (Allowed && *Start.BeforeLink)
        check(Rust.AllowsBeforeLink(text(Pass), &Allowed));
      // The table of names is built on first use, which code without a recipe is spared.
      const Function *F = Allowed ? functionOf(Unit) : nullptr;
      if (F && F->hasFnAttribute("takt-skip"))
        check(Rust.AllowsPass(text(Hooks->getPassNameForClassName(Pass)), F, &Allowed));
      else if (F && Pass == "JumpThreadingPass")
        check(Rust.AllowsPass(text("jump-threading"), F, &Allowed));
      return Allowed;
    });
  Builder.registerOptimizerEarlyEPCallback(
      [](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase) {
        Passes.addPass(TaktPass(Stage::OptimizerEarly));
      });
  Builder.registerOptimizerLastEPCallback(
      [Start](ModulePassManager &Passes, OptimizationLevel, ThinOrFullLTOPhase Phase) {
        TaktPass Last(Stage::OptimizerLast);
        Last.BeforeLink = Start.BeforeLink;
        *Last.LinkFollows = isPreLink(Phase);
        Passes.addPass(std::move(Last));
      });
  Builder.registerPipelineParsingCallback(
      [](StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        bool Ours = false;
        check(Rust.IsPassName(text(Name), &Ours));
        if (Ours) {
          TaktPass Named(Stage::Named);
          Named.Name = Name.str();
          Passes.addPass(std::move(Named));
        }
        return Ours;
      });
}

bool takt_generate_code(Module &M, TargetMachine &, CodeGenFileType, raw_pwrite_stream &Out) {
  bool IsDone = false;
  check(Rust.GenerateCode(&M, &Out, &IsDone));
  return IsDone;
}

void takt_write(raw_ostream *Out, Text Bytes) { *Out << StringRef(Bytes); }

bool takt_place_machine_point(TargetPassConfig *Config, uint32_t Point, Text Name, Text Anchor,
                              bool Before) {
  const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(StringRef(Anchor));
  if (!Info || Point >= std::size(MachinePoint::IDs))
    return false;
  Pass *Ours = new MachinePoint(Point, Name);
  if (Before) {
    // LLVM only inserts after a pass, so ours takes the anchor's place and the anchor follows it.
    Config->substitutePass(Info->getTypeInfo(), Ours);
    Config->insertPass(Ours->getPassID(), Info->getTypeInfo());
  } else {
    Config->insertPass(Info->getTypeInfo(), Ours);
  }
  return true;
}

bool takt_has_errors(Module *M) { return M->getContext().getDiagHandlerPtr()->HasErrors; }

cl::opt<bool> *takt_new_switch(Text Name, Text Help) {
  return new cl::opt<bool>(StringRef(Name), cl::desc(Help));
}

bool takt_switch_value(cl::opt<bool> *Switch) { return *Switch; }

cl::list<std::string> *takt_new_list(Text Name, Text Help, bool SplitsAtCommas) {
  auto *List = new cl::list<std::string>(StringRef(Name), cl::desc(Help));
  if (SplitsAtCommas)
    List->setMiscFlag(cl::CommaSeparated);
  return List;
}

size_t takt_list_length(cl::list<std::string> *List) { return List->size(); }

Text takt_list_item(cl::list<std::string> *List, size_t Index) { return text((*List)[Index]); }

bool takt_set_llvm_option(Text Name, Text Value) {
  cl::Option *Found = cl::getRegisteredOptions().lookup(Name);
  return Found && (Found->getNumOccurrences() > 0 || !Found->addOccurrence(0, Name, Value));
}

bool takt_llvm_option_is_given(Text Name) {
  return cl::getRegisteredOptions().lookup(Name)->getNumOccurrences() > 0;
}

void takt_reset_llvm_option(Text Name) { cl::getRegisteredOptions().lookup(Name)->reset(); }

} // extern "C"
