// Takes our pragmas from the preprocessor and hands their tokens to Rust. The parser never sees
// them, so they may stand anywhere and beside any other pragma.

#include "front_end.h"

#include "clang/Lex/LexDiagnostic.h"
#include "clang/Lex/Preprocessor.h"
#include "llvm-c/Core.h"

#include <dlfcn.h>
#include <map>

using namespace clang;
using namespace takt;

namespace {

Grammar Rules;

// Building a module runs a second preprocessor while the first one waits.
std::map<const Preprocessor *, std::vector<Pragma>> Collected;

void pushBack(Preprocessor &PP, ArrayRef<Token> Tokens) {
  auto Copy = std::make_unique<Token[]>(Tokens.size());
  llvm::copy(Tokens, Copy.get());
  PP.EnterTokenStream(std::move(Copy), Tokens.size(), /*DisableMacroExpansion=*/false,
                      /*IsReinject=*/false);
}

// Reads to the end of the pragma, expanding macros everywhere but in keywords.
std::string readTokens(Preprocessor &PP, const Token &Name) {
  SmallVector<Token> Rest;
  std::string Written = PP.getSpelling(Name);
  Token Next;
  for (PP.LexUnexpandedToken(Next); Next.isNot(tok::eod); PP.LexUnexpandedToken(Next)) {
    Written += " " + PP.getSpelling(Next);
    // Each question reads the whole text, and no pragma has a keyword so late.
    if (Rest.size() < 1000 && Rules.EndsWithKeyword(text(Written)))
      Next.setFlag(Token::DisableExpand);
    Rest.push_back(Next);
  }
  Rest.push_back(Next);
  pushBack(PP, Rest);

  std::string Expanded = PP.getSpelling(Name);
  for (PP.Lex(Next); !Next.isOneOf(tok::eod, tok::eof); PP.Lex(Next))
    Expanded += " " + PP.getSpelling(Next);
  // Left to run out, the stream would make the next token forget that it starts a line.
  if (Next.is(tok::eod))
    PP.RemoveTopOfLexerStack();
  return Expanded;
}

// Under -E only a pragma that has no handler is printed, so this one steps aside and repeats it.
void print(Preprocessor &PP, PragmaHandler &Handler, SourceLocation Loc, const std::string &Tokens) {
  auto Make = [&](tok::TokenKind Kind) {
    Token Made;
    Made.startToken();
    Made.setKind(Kind);
    Made.setLocation(Loc);
    return Made;
  };
  Token Operator = Make(tok::identifier), Operand = Make(tok::string_literal), End;
  Operator.setIdentifierInfo(PP.getIdentifierInfo("_Pragma"));
  PP.CreateString('"' + Tokens + '"', Operand, Loc, Loc);
  pushBack(PP, {Operator, Make(tok::l_paren), Operand, Make(tok::r_paren), Make(tok::eod)});
  PP.RemovePragmaHandler(&Handler);
  PP.Lex(End);
  PP.AddPragmaHandler(&Handler);
}

struct Handler : PragmaHandler {
  using PragmaHandler::PragmaHandler;

  void HandlePragma(Preprocessor &PP, PragmaIntroducer Introducer, Token &Name) override {
    IdentifierInfo *Word = Name.getIdentifierInfo();
    if (!Word || !Rules.IsOurs(text(Word->getName()))) {
      PP.Diag(Name, diag::warn_pragma_ignored);
      return;
    }
    if (PP.getLangOpts().AsmPreprocessor)
      return;
    std::string Tokens = readTokens(PP, Name);
    Reading Read = Rules.Read(text(Tokens));
    if (!Read.WellFormed)
      reportError(PP.getDiagnostics(), Introducer.Loc, Read.Complaint);
    else if (PP.isPreprocessedOutput())
      print(PP, *this, Introducer.Loc, Tokens);
    else if (auto Found = Collected.find(&PP); Found != Collected.end())
      Found->second.push_back({Introducer.Loc, Read.Belongs, Tokens, Read.Complaint});
    LLVMDisposeMessage(Read.Complaint);
  }
};

// The handler without a name gets every pragma that no other one takes, in any letter case. -E
// replaces it by one that prints them as they are, so those with macros to expand need a name.
constexpr const char *Names[] = {
    "",
    "loopbound", "Loopbound", "LoopBound", "LOOPBOUND", "loopbounds",
    "flowrestriction", "Flowrestriction", "FlowRestriction", "FLOWRESTRICTION",
    "marker", "Marker", "MARKER",
    "takt", "Takt", "TAKT"};

template <size_t Index> struct NamedHandler : Handler {
  NamedHandler() : Handler(Names[Index]) {}
};

template <size_t... Index> void registerHandlers(std::index_sequence<Index...>) {
  (new PragmaHandlerRegistry::Add<NamedHandler<Index>>(Names[Index], "Takt's flow facts"), ...);
}

} // namespace

std::vector<Pragma> &takt::collectPragmas(const Preprocessor &PP) { return Collected[&PP]; }

void takt::forgetPragmas(const Preprocessor &PP) { Collected.erase(&PP); }

extern "C" void takt_install_front_end(Grammar Given, Dialect Gcc) {
  bool HostIsClang = dlsym(RTLD_DEFAULT, "_ZTVN5clang13PragmaHandlerE");
  if (!HostIsClang)
    return;
  Rules = Given;
  registerHandlers(std::make_index_sequence<std::size(Names)>());
  registerSyntaxTreeHooks();
  registerAvrGccDialect(Gcc);
}
