// Makes clang pass arguments as avr-gcc does.
//
// clang gives each member of a structure its own pair of registers, passes a class with a copy
// constructor as plain bytes, and widens three bytes to four. That is decided by one virtual function,
// of a class that no installed header declares. So the object gets a copy of its table of virtual
// functions, in which that one is followed by a correction.

#include "front_end.h"

#include "clang/AST/DeclCXX.h"
#include "clang/CodeGen/CGFunctionInfo.h"
#include "clang/CodeGen/CodeGenABITypes.h"
#include "clang/CodeGen/ModuleBuilder.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/MultiplexConsumer.h"
#include "llvm/IR/DerivedTypes.h"

#include <dlfcn.h>

// As much as is needed of the declarations in clang/lib/CodeGen.
namespace clang {
class BackendConsumer : public ASTConsumer {
public:
  CodeGenerator *getCodeGenerator();
};

namespace CodeGen {
class ABIInfo {
public:
  void **Table;
};

class TargetCodeGenInfo {
public:
  void **Table;
  ABIInfo *Info;
};

class CodeGenModule {
public:
  const TargetCodeGenInfo &getTargetCodeGenInfo();
};
} // namespace CodeGen
} // namespace clang

using namespace clang;
using namespace clang::CodeGen;

namespace {

// A table's symbol points to two words that come before its functions.
void **tableNamed(const char *Symbol) { return static_cast<void **>(dlsym(RTLD_DEFAULT, Symbol)) + 2; }

enum Slot { ComputeInfo = 3, EmitVAArg, Count = 17 };

struct Correction {
  void *Table[Count];
  void (*Original)(const ABIInfo *, CGFunctionInfo &);
  CodeGenModule &Module;
  ASTContext &Context;

  static bool hasOddInteger(llvm::Type *Ty) {
    return Ty->isIntegerTy() ? !llvm::isPowerOf2_32(Ty->getIntegerBitWidth()) : any_of(Ty->subtypes(), hasOddInteger);
  }

  void keepWhole(QualType Ty, ABIArgInfo &Info) const {
    if (!Info.isDirect() && !Info.isExtend())
      return;
    llvm::Type *InMemory = convertTypeForMemory(Module, Ty);
    if (hasOddInteger(InMemory))
      Info = ABIArgInfo::getDirect(llvm::ArrayType::get(llvm::Type::getInt8Ty(InMemory->getContext()),
                                                        Context.getTypeSizeInChars(Ty).getQuantity()));
    else if (Info.isDirect() && !Context.getTypeSizeInChars(Ty).isZero())
      Info.setCanBeFlattened(false);
  }

  static void computeInfo(const ABIInfo *Self, CGFunctionInfo &Function) {
    auto &This = *reinterpret_cast<const Correction *>(Self->Table);
    This.Original(Self, Function);
    This.keepWhole(Function.getReturnType(), Function.getReturnInfo());
    for (auto &[Ty, Info] : Function.arguments()) {
      const CXXRecordDecl *Class = Ty->getAsCXXRecordDecl();
      if (Class && !Class->canPassInRegisters())
        Info = ABIArgInfo::getIndirect(CharUnits::One(), 0, /*ByVal=*/false);
      else
        This.keepWhole(Ty, Info);
    }
  }
};

bool isA(const void *Object, const char *Table) { return *static_cast<void **const *>(Object) == tableNamed(Table); }

} // namespace

void takt::passArgumentsAsGcc(CompilerInstance &CI) {
  struct Access : MultiplexConsumer {
    using MultiplexConsumer::Consumers;
  };
  if (!isA(&CI.getASTConsumer(), "_ZTVN5clang17MultiplexConsumerE"))
    return;
  for (auto &Consumer : static_cast<MultiplexConsumer &>(CI.getASTConsumer()).*&Access::Consumers) {
    if (!isA(Consumer.get(), "_ZTVN5clang15BackendConsumerE"))
      continue;
    CodeGenModule &Module = static_cast<BackendConsumer &>(*Consumer).getCodeGenerator()->CGM();
    ABIInfo &Info = *Module.getTargetCodeGenInfo().Info;
    if (Info.Table[EmitVAArg] != tableNamed("_ZTVN5clang7CodeGen14DefaultABIInfoE")[EmitVAArg])
      return reportError(CI.getDiagnostics(), {}, "Takt does not know this build of clang; use clang 22.1");
    auto *Corrected = new (CI.getASTContext()) Correction{
        {}, reinterpret_cast<decltype(Correction::Original)>(Info.Table[ComputeInfo]), Module, CI.getASTContext()};
    std::copy_n(Info.Table, Count, Corrected->Table);
    Corrected->Table[ComputeInfo] = reinterpret_cast<void *>(Correction::computeInfo);
    Info.Table = Corrected->Table;
  }
}
