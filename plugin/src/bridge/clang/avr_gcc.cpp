// Makes clang read AVR programs as avr-gcc does. What takes more than a setting leaves a note for
// avr/gcc/notes.rs.

#include "front_end.h"

#include "clang/Basic/DiagnosticAST.h"
#include "clang/Basic/DiagnosticLex.h"
#include "clang/Basic/DiagnosticParse.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/Frontend/ChainedDiagnosticConsumer.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaConsumer.h"

using namespace clang;
using namespace takt;

namespace {

Dialect Gcc;

bool isAvr(const TargetInfo &Target) { return Target.getTriple().getArch() == llvm::Triple::avr; }

// A section for each variable lets the linker drop unused ones.
void giveFlashSection(VarDecl *Variable) {
  if (!Variable->hasGlobalStorage() || Variable->hasAttr<SectionAttr>())
    return;
  std::string Section = ".progmem.data." + Variable->getNameAsString();
  if (Variable->isStaticLocal())
    Section += "." + std::to_string(Variable->getLocation().getRawEncoding());
  Variable->addAttr(SectionAttr::CreateImplicit(Variable->getASTContext(), Section, Variable->getLocation()));
}

void placeInFlash(Sema &, Decl *D, const ParsedAttr &) {
  if (auto *Variable = dyn_cast<VarDecl>(D))
    giveFlashSection(Variable);
  else if (isa<TypedefNameDecl>(D))
    noteForAvr(D, "progmem");
}

// As `prog_char` and arrays of it are.
bool isFlashType(QualType Type) {
  auto IsNote = [](const AnnotateAttr *Note) { return Note->getAnnotation() == "takt-avr.progmem"; };
  if (auto *Typedef = Type->getAs<TypedefType>())
    return any_of(Typedef->getDecl()->specific_attrs<AnnotateAttr>(), IsNote) || isFlashType(Typedef->desugar());
  return Type->isArrayType() && isFlashType(Type->castAsArrayTypeUnsafe()->getElementType());
}

// Without an argument, the address is the linker's to supply.
void placeAtAddress(Sema &S, Decl *D, const ParsedAttr &Attr) {
  if (Attr.getNumArgs() == 0)
    return;
  Expr *Argument = Attr.isArgExpr(0) ? Attr.getArgAsExpr(0) : nullptr;
  Expr::EvalResult Address;
  if (!Argument || Argument->isValueDependent() || !Argument->EvaluateAsInt(Address, S.Context) ||
      !isa<VarDecl>(D) || !cast<VarDecl>(D)->hasGlobalStorage())
    return reportError(S.getDiagnostics(), Attr.getLoc(),
                       "this attribute takes a number, and applies to a static variable");
  noteForAvr(D, "address " + Twine(Address.Val.getInt().getZExtValue()));
}

void saveNoRegisters(Sema &, Decl *D, const ParsedAttr &) { noteForAvr(D, "task"); }

void keepVisible(Sema &S, Decl *D, const ParsedAttr &) { D->addAttr(UsedAttr::CreateImplicit(S.Context)); }

void keepApart(Sema &S, Decl *D, const ParsedAttr &) { D->addAttr(NoInlineAttr::CreateImplicit(S.Context)); }

// Only level 0 changes what a program may count on: its empty loops stay.
void optimise(Sema &S, Decl *D, const ParsedAttr &Attr) {
  Expr *Level = Attr.getNumArgs() > 0 && Attr.isArgExpr(0) ? Attr.getArgAsExpr(0) : nullptr;
  auto *Name = dyn_cast_or_null<StringLiteral>(Level);
  auto *Number = dyn_cast_or_null<IntegerLiteral>(Level);
  bool IsZero = Name ? Name->getBytes().ltrim("-O") == "0" : Number && Number->getValue() == 0;
  if (IsZero && isa<FunctionDecl>(D) && !D->hasAttr<AlwaysInlineAttr>())
    D->addAttr(OptimizeNoneAttr::CreateImplicit(S.Context));
}

void onlyTunesGcc(Sema &, Decl *, const ParsedAttr &) {}

constexpr struct {
  const char *Name, *Scoped;
  void (*Apply)(Sema &, Decl *, const ParsedAttr &);
} Attributes[] = {
    {"progmem", "gnu::progmem", placeInFlash},
    {"io", "gnu::io", placeAtAddress},
    {"io_low", "gnu::io_low", placeAtAddress},
    {"address", "gnu::address", placeAtAddress},
    {"OS_main", "gnu::OS_main", saveNoRegisters},
    {"OS_task", "gnu::OS_task", saveNoRegisters},
    {"externally_visible", "gnu::externally_visible", keepVisible},
    {"noipa", "gnu::noipa", keepApart},
    {"optimize", "gnu::optimize", optimise},
    {"noclone", "gnu::noclone", onlyTunesGcc},
    {"no_icf", "gnu::no_icf", onlyTunesGcc},
    {"no_gccisr", "gnu::no_gccisr", onlyTunesGcc},
    {"absdata", "gnu::absdata", onlyTunesGcc},
};

template <size_t Index> struct Attribute : ParsedAttrInfo {
  Attribute() {
    static constexpr Spelling Names[] = {{ParsedAttr::AS_GNU, Attributes[Index].Name},
                                         {ParsedAttr::AS_CXX11, Attributes[Index].Scoped},
                                         {ParsedAttr::AS_C23, Attributes[Index].Scoped}};
    Spellings = Names;
    OptArgs = 15;
  }

  bool existsInTarget(const TargetInfo &Target) const override { return isAvr(Target); }

  AttrHandling handleDeclAttribute(Sema &S, Decl *D, const ParsedAttr &Attr) const override {
    Attributes[Index].Apply(S, D, Attr);
    return AttributeApplied;
  }
};

template <size_t... Index> void registerAttributes(std::index_sequence<Index...>) {
  (new ParsedAttrInfoRegistry::Add<Attribute<Index>>(Attributes[Index].Name, "avr-gcc's attribute"), ...);
}

// Adds the way out to clang's errors about what only avr-gcc accepts.
struct Explainer : DiagnosticConsumer {
  DiagnosticsEngine &Diagnostics;

  explicit Explainer(DiagnosticsEngine &Diagnostics) : Diagnostics(Diagnostics) {}

  static StringRef advice(const Diagnostic &Info) {
    switch (Info.getID()) {
    case diag::err_function_definition_not_allowed:
      return "nested functions are an extension of gcc; define it `static` at file scope, and pass it the "
             "variables that it shares";
    case diag::note_constexpr_invalid_cast:
      return "the address of a register, such as &PORTB, is no constant expression; use `const` in place of "
             "`constexpr`, or keep the address as a number and cast it where it is used";
    case diag::err_typecheck_incompatible_address_space:
      return "a pointer into `__flash` and an ordinary one do not convert; cast through `uintptr_t`";
    case diag::err_pp_file_not_found:
      if (Info.getArgKind(0) == DiagnosticsEngine::ak_std_string && Info.getArgStdStr(0) == "stdfix.h")
        return "the fixed-point types of stdfix.h are not supported; use scaled integers";
    }
    return "";
  }

  void HandleDiagnostic(DiagnosticsEngine::Level, const Diagnostic &Info) override {
    if (StringRef Advice = advice(Info); !Advice.empty())
      Diagnostics.Report(Info.getLocation(), Diagnostics.getCustomDiagID(DiagnosticsEngine::Note, "%0")) << Advice;
  }
};

// Whether `signed` stands in the type, or in a typedef that it names.
bool saysSigned(const TypeSourceInfo *Written) {
  for (TypeLoc Part = Written ? Written->getTypeLoc() : TypeLoc(); Part; Part = Part.getNextTypeLoc()) {
    if (auto Builtin = Part.getAs<BuiltinTypeLoc>())
      return Builtin.getWrittenSignSpec() == TypeSpecifierSign::Signed;
    if (auto *Typedef = Part.getType()->getAs<TypedefType>())
      return saysSigned(Typedef->getDecl()->getTypeSourceInfo());
  }
  return true;
}

class Consumer : public SemaConsumer {
  CompilerInstance &CI;
  std::string GlobalRegisters;
  std::vector<SourceLocation> WereRegisters;

  // A global register variable leaves no trace in the IR unless it is used.
  void noteRegister(VarDecl *Variable) {
    auto *Label = Variable->getAttr<AsmLabelAttr>();
    bool IsRecord = llvm::is_contained(WereRegisters, Variable->getBeginLoc());
    if (!Label || !Variable->isFileVarDecl() || (Variable->getStorageClass() != SC_Register && !IsRecord))
      return;
    CharUnits Size = CI.getASTContext().getTypeSizeInChars(Variable->getType());
    GlobalRegisters += (Label->getLabel() + ":" + Twine(Size.getQuantity()) + ",").str();
    CI.getCodeGenOpts().DefaultFunctionAttrs.push_back("takt-global-registers=" + GlobalRegisters);
    if (IsRecord)
      Label->setLabel(CI.getASTContext(), ("takt.register." + Label->getLabel()).str());
  }

  void visit(Decl *D) {
    if (auto *Scope = dyn_cast<DeclContext>(D))
      for (Decl *Inner : Scope->noload_decls())
        visit(Inner);
    auto *Variable = dyn_cast<VarDecl>(D);
    if (!Variable || Variable->isInvalidDecl())
      return;
    if (Variable->hasGlobalStorage() && isFlashType(Variable->getType()))
      giveFlashSection(Variable);
    noteRegister(Variable);
  }

public:
  explicit Consumer(CompilerInstance &CI) : CI(CI) {}

  void InitializeSema(Sema &S) override {
    // The prelude's macros must act on preprocessed input too.
    CI.getPreprocessor().SetEnableMacroExpansion();
    rewriteTokensForAvr(S, WereRegisters);
    passArgumentsAsGcc(CI);
  }

  void HandleTagDeclDefinition(TagDecl *Tag) override {
    auto *Record = dyn_cast<RecordDecl>(Tag);
    if (!Record || !Gcc.HasUnsignedBitFields())
      return;
    ASTContext &Context = CI.getASTContext();
    for (FieldDecl *Field : Record->fields()) {
      QualType Type = Field->getType();
      if (Field->isBitField() && Type->isBuiltinType() && Type->isSignedIntegerType() &&
          !saysSigned(Field->getTypeSourceInfo()))
        Field->setType(Context.getQualifiedType(Context.getCorrespondingUnsignedType(Type), Type.getQualifiers()));
    }
  }

  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    for (Decl *D : Group)
      visit(D);
    return true;
  }
};

struct Action : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &CI, StringRef) override {
    if (!isAvr(CI.getTarget()))
      return std::make_unique<ASTConsumer>();
    DiagnosticsEngine &Diagnostics = CI.getDiagnostics();
    CI.getLangOpts().NoBitFieldTypeAlign = true;
    // A function's address counts words and may be odd, so a member pointer's mark of `virtual` must lie
    // elsewhere. This variant differs in nothing else.
    CI.getLangOpts().CXXABI = TargetCXXABI::GenericMIPS;
    CI.getTarget().adjust(Diagnostics, CI.getLangOpts(), nullptr);

    // avr-gcc draws no conclusions from these kinds of undefined behaviour, and programs count on that.
    CodeGenOptions &Options = CI.getCodeGenOpts();
    Options.NullPointerIsValid = true;
    Options.StrictReturn = false;
    Options.PointerTBAA = false;
    if (Options.getFiniteLoops() == CodeGenOptions::FiniteLoopsKind::Language)
      Options.setFiniteLoops(CodeGenOptions::FiniteLoopsKind::Never);

    Preprocessor &PP = CI.getPreprocessor();
    StringRef Language = CI.getLangOpts().CPlusPlus ? "#define __TAKT_IS_CXX\n" : "";
    PP.setPredefines(("# 1 \"<built-in>\" 3\n" + Language + StringRef(Gcc.Prelude) + PP.getPredefines()).str());
    if (Diagnostics.ownsClient())
      Diagnostics.setClient(
          new ChainedDiagnosticConsumer(Diagnostics.takeClient(), std::make_unique<Explainer>(Diagnostics)));
    return std::make_unique<Consumer>(CI);
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override { return true; }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

} // namespace

void takt::noteForAvr(Decl *D, const Twine &Text) {
  D->addAttr(AnnotateAttr::CreateImplicit(D->getASTContext(), ("takt-avr." + Text).str(), nullptr, 0));
}

void takt::registerAvrGccDialect(Dialect Given) {
  Gcc = Given;
  registerAttributes(std::make_index_sequence<std::size(Attributes)>());
  static FrontendPluginRegistry::Add<Action> Registered("takt-avr-gcc", "Reads AVR programs as avr-gcc does");
}
