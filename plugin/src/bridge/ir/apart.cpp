// Compiling a few functions of a module into an object file of their own.

#include "llvm-c/Core.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {
// Diagnostics name an `asm` statement by the number that clang gave it.
DiagnosticLocation assemblyAt(const Module &M, uint64_t Cookie) {
  for (const Function &F : M)
    for (const Instruction &I : instructions(F))
      if (MDNode *Source = I.getMetadata("srcloc"))
        for (const MDOperand &Line : Source->operands())
          if (auto *Number = mdconst::dyn_extract<ConstantInt>(Line); Number && Number->getZExtValue() == Cookie)
            return I.getDebugLoc();
  return {};
}

struct FirstError : DiagnosticHandler {
  const Module &M;
  std::string &Text;
  unsigned &Line;

  FirstError(const Module &M, std::string &Text, unsigned &Line) : M(M), Text(Text), Line(Line) {}

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    if (Info.getSeverity() != DS_Error || !Text.empty())
      return true;
    raw_string_ostream Out(Text);
    auto At = [&](DiagnosticLocation Place) -> raw_ostream & {
      Line = Place.getLine();
      return Out << (Place.isValid() ? Place.getRelativePath() : "") << '\0';
    };
    DiagnosticPrinterRawOStream Printer(Out);
    if (auto *Unsupported = dyn_cast<DiagnosticInfoUnsupported>(&Info))
      At(Unsupported->getLocation()) << Unsupported->getMessage();
    else if (auto *Allocation = dyn_cast<DiagnosticInfoRegAllocFailure>(&Info))
      At(Allocation->getLocation()) << Allocation->getMsgStr();
    else if (auto *Assembly = dyn_cast<DiagnosticInfoSrcMgr>(&Info))
      At(assemblyAt(M, Assembly->getLocCookie())) << Assembly->getSMDiag().getMessage();
    else if (auto *Operand = dyn_cast<DiagnosticInfoInlineAsm>(&Info))
      At(assemblyAt(M, Operand->getLocCookie())) << Operand->getMsgStr();
    else
      Info.print(Printer);
    return true;
  }
};
} // namespace

extern "C" {

Module *takt_extract(Module *M, Function **Kept, size_t Count) {
  ValueToValueMapTy Map;
  auto IsKept = [&](const GlobalValue *Value) { return is_contained(ArrayRef(Kept, Count), Value); };
  std::unique_ptr<Module> Part = CloneModule(*M, Map, IsKept);
  for (GlobalValue &Value : make_early_inc_range(Part->global_values())) {
    if (Value.isDeclaration() && Value.use_empty()) {
      Value.eraseFromParent();
      continue;
    }
    Value.setLinkage(GlobalValue::ExternalLinkage);
    if (auto *Object = dyn_cast<GlobalObject>(&Value))
      Object->setComdat(nullptr);
  }
  return Part.release();
}

// Gives the object file, or else the first error: its file and a zero byte if it has a place, and its text.
LLVMMemoryBufferRef takt_compile(Module *M, TargetMachine *Like, bool *Failed, unsigned *Line) {
  std::unique_ptr<TargetMachine> Machine(Like->getTarget().createTargetMachine(
      Like->getTargetTriple(), Like->getTargetCPU(), Like->getTargetFeatureString(), TargetOptions(),
      Like->getRelocationModel()));
  std::string Error;
  LLVMContext &Context = M->getContext();
  std::unique_ptr<DiagnosticHandler> Outer = Context.getDiagnosticHandler();
  Context.setDiagnosticHandler(std::make_unique<FirstError>(*M, Error, *Line));
  SmallString<0> Object;
  {
    raw_svector_ostream Out(Object);
    legacy::PassManager Passes;
    if (Machine->addPassesToEmitFile(Passes, Out, nullptr, CodeGenFileType::ObjectFile))
      Error = "the target has no assembler";
    else
      Passes.run(*M);
  }
  Context.setDiagnosticHandler(std::move(Outer), /*RespectFilters=*/true);
  *Failed = !Error.empty();
  return wrap(MemoryBuffer::getMemBufferCopy(*Failed ? StringRef(Error) : Object.str()).release());
}
}
