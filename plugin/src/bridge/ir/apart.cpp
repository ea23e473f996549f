// Compiling a few functions of a module into an object file of their own.

#include "llvm-c/Core.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {
struct FirstError : DiagnosticHandler {
  std::string &Text;

  explicit FirstError(std::string &Text) : Text(Text) {}

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    raw_string_ostream Out(Text);
    DiagnosticPrinterRawOStream Printer(Out);
    if (Info.getSeverity() == DS_Error && Text.empty())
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

// Gives the object file, or else the first error.
LLVMMemoryBufferRef takt_compile(Module *M, TargetMachine *Like, bool *Failed) {
  std::unique_ptr<TargetMachine> Machine(Like->getTarget().createTargetMachine(
      Like->getTargetTriple(), Like->getTargetCPU(), Like->getTargetFeatureString(), TargetOptions(),
      Like->getRelocationModel()));
  std::string Error;
  LLVMContext &Context = M->getContext();
  std::unique_ptr<DiagnosticHandler> Outer = Context.getDiagnosticHandler();
  Context.setDiagnosticHandler(std::make_unique<FirstError>(Error));
  SmallString<0> Object;
  {
    raw_svector_ostream Out(Object);
    legacy::PassManager Passes;
    if (Machine->addPassesToEmitFile(Passes, Out, nullptr, CodeGenFileType::ObjectFile))
      Error = "the target has no assembler";
    else
      Passes.run(*M);
  }
  Context.setDiagnosticHandler(std::move(Outer));
  *Failed = !Error.empty();
  return wrap(MemoryBuffer::getMemBufferCopy(*Failed ? StringRef(Error) : Object.str()).release());
}
}
