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

void note(Decl *D, const Twine &Text) {
  D->addAttr(AnnotateAttr::CreateImplicit(D->getASTContext(), ("takt-avr." + Text).str(), nullptr, 0));
}

// A section for each variable lets the linker drop unused ones.
void placeInFlash(Sema &S, Decl *D, const ParsedAttr &Attr) {
  auto *Variable = dyn_cast<VarDecl>(D);
  if (!Variable || !Variable->hasGlobalStorage())
    return;
  std::string Section = ".progmem.data." + Variable->getNameAsString();
  if (Variable->isStaticLocal())
    Section += "." + std::to_string(Attr.getLoc().getRawEncoding());
  D->addAttr(SectionAttr::CreateImplicit(S.Context, Section, Attr.getRange()));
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
  note(D, "address " + Twine(Address.Val.getInt().getZExtValue()));
}

void saveNoRegisters(Sema &, Decl *D, const ParsedAttr &) { note(D, "task"); }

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

// clang allows a naked function only assembly that names no parameter, and checks that as it parses. So
// the first token of anything else exchanges the attribute for a note.
class NakedWatcher {
  Sema &S;
  FunctionDecl *Finished = nullptr;
  unsigned Parentheses = 0;

public:
  explicit NakedWatcher(Sema &S) : S(S) {}

  void operator()(const Token &Next) {
    auto *Function = dyn_cast_or_null<FunctionDecl>(S.CurContext);
    if (!Function || Function == Finished || !Function->hasAttr<NakedAttr>())
      return;
    Parentheses += Next.is(tok::l_paren) - Next.is(tok::r_paren);
    auto IsNamed = [&](ParmVarDecl *Parameter) { return Parameter->getIdentifier() == Next.getIdentifierInfo(); };
    bool IsPlain = Parentheses > 0
                       ? Next.isNot(tok::identifier) || none_of(Function->parameters(), IsNamed)
                       : Next.isOneOf(tok::kw_asm, tok::kw_volatile, tok::r_paren, tok::semi, tok::r_brace);
    if (!IsPlain) {
      Function->dropAttr<NakedAttr>();
      note(Function, "naked");
      Parentheses = 0;
    } else if (Next.is(tok::r_brace) && Parentheses == 0) {
      Finished = Function;
    }
  }
};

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

public:
  explicit Consumer(CompilerInstance &CI) : CI(CI) {}

  void InitializeSema(Sema &S) override {
    CI.getPreprocessor().setTokenWatcher(NakedWatcher(S));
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

  // A global register variable leaves no trace in the IR unless it is used.
  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    for (Decl *D : Group) {
      if (isa<NamespaceDecl, LinkageSpecDecl>(D))
        for (Decl *Inner : cast<DeclContext>(D)->decls())
          HandleTopLevelDecl(DeclGroupRef(Inner));
      auto *Variable = dyn_cast<VarDecl>(D);
      if (!Variable || Variable->getStorageClass() != SC_Register || !Variable->hasAttr<AsmLabelAttr>() ||
          Variable->isInvalidDecl())
        continue;
      CharUnits Size = CI.getASTContext().getTypeSizeInChars(Variable->getType());
      GlobalRegisters += (Variable->getAttr<AsmLabelAttr>()->getLabel() + ":" + Twine(Size.getQuantity()) + ",").str();
      CI.getCodeGenOpts().DefaultFunctionAttrs.push_back("takt-global-registers=" + GlobalRegisters);
    }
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

void takt::registerAvrGccDialect(Dialect Given) {
  Gcc = Given;
  registerAttributes(std::make_index_sequence<std::size(Attributes)>());
  static FrontendPluginRegistry::Add<Action> Registered("takt-avr-gcc", "Reads AVR programs as avr-gcc does");
}
