// Rewrites tokens on their way to the parser, where clang would refuse what avr-gcc takes.

#include "front_end.h"

#include "clang/Lex/Preprocessor.h"
#include "clang/Sema/Lookup.h"
#include "clang/Sema/Sema.h"

using namespace clang;
using namespace takt;

namespace {

// clang allows a naked function only assembly that names no parameter, and checks that as it parses. So
// the first token of anything else exchanges the attribute for a note.
class NakedFunctions {
  FunctionDecl *Finished = nullptr;
  unsigned Parentheses = 0;

public:
  void see(Sema &S, const Token &Next) {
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
      noteForAvr(Function, "naked");
      Parentheses = 0;
    } else if (Next.is(tok::r_brace) && Parentheses == 0) {
      Finished = Function;
    }
  }
};

NamedDecl *lookUp(Sema &S, const Token &Name) {
  if (Name.isNot(tok::identifier) || !S.getCurScope())
    return nullptr;
  return S.LookupSingleName(S.getCurScope(), Name.getIdentifierInfo(), Name.getLocation(), Sema::LookupOrdinaryName);
}

// Puts tokens in the place of one.
void replace(Preprocessor &PP, Token &Old, ArrayRef<Token> New) {
  auto Rest = std::make_unique<Token[]>(New.size() - 1);
  copy(New.drop_front(), Rest.get());
  PP.EnterTokenStream(std::move(Rest), New.size() - 1, /*DisableMacroExpansion=*/true, /*IsReinject=*/false);
  Old = New.front();
}

Token tokenLike(const Token &Like, tok::TokenKind Kind, IdentifierInfo *Name = nullptr) {
  Token Made;
  Made.startToken();
  Made.setKind(Kind);
  Made.setLocation(Like.getLocation());
  Made.setIdentifierInfo(Name);
  return Made;
}

class AssemblyOperands {
  bool IsInside = false, IsTied = false;
  unsigned Depth = 0, Colons = 0;
  Token Last{}, BeforeLast{};

  // One of several letters will do. An `I` is checked before dead code is gone, so the assembler does that.
  void respell(Preprocessor &PP, Token &Constraint) {
    std::string Written = PP.getSpelling(Constraint);
    StringRef Whole = StringRef(Written).trim('"'), Letters = Whole.ltrim("=+&%");
    IsTied = !Letters.empty() && all_of(Letters, isDigit);
    if (!all_of(Letters, isLetter) || (Letters.size() < 2 && Letters != "I"))
      return;
    size_t Class = Letters.find_first_of("abdelrtwxyzm");
    StringRef Chosen = Class != StringRef::npos ? Letters.substr(Class, 1) : Letters.find_first_of("is") != StringRef::npos ? "i" : "n";
    PP.CreateString(("\"" + Whole.drop_back(Letters.size()) + Chosen + "\"").str(), Constraint, Constraint.getLocation(),
                    Constraint.getLocation());
  }

  // A tied input must be a scalar, so a union gives a member that fills it.
  void chooseMember(Sema &S, Token &Closing) {
    auto *Variable = dyn_cast_or_null<VarDecl>(lookUp(S, Last));
    const RecordDecl *Record = Variable ? Variable->getType()->getAsRecordDecl() : nullptr;
    if (!Record || !Record->isCompleteDefinition())
      return;
    for (FieldDecl *Field : Record->fields())
      if (QualType Type = Field->getType(); Type->isScalarType() && Field->getIdentifier() && !Field->isBitField() &&
                                            S.Context.getTypeSize(Type) == S.Context.getTypeSize(Variable->getType()))
        return replace(S.getPreprocessor(), Closing,
                       {tokenLike(Closing, tok::period), tokenLike(Closing, tok::identifier, Field->getIdentifier()), Closing});
  }

public:
  void see(Sema &S, Token &Next) {
    if (Next.is(tok::kw_asm))
      IsInside = true, Depth = Colons = 0;
    if (!IsInside)
      return;
    if (Next.is(tok::r_paren) && Depth == 2 && IsTied && BeforeLast.is(tok::l_paren))
      chooseMember(S, Next);
    Depth += Next.is(tok::l_paren) - Next.is(tok::r_paren);
    if (Depth == 1)
      Colons += Next.is(tok::colon) + 2 * Next.is(tok::coloncolon);
    if (Depth == 1 && (Colons == 1 || Colons == 2) && Next.is(tok::string_literal) && Last.isNot(tok::string_literal))
      respell(S.getPreprocessor(), Next);
    IsInside = Depth > 0 || !Next.isOneOf(tok::r_paren, tok::semi);
    BeforeLast = Last, Last = Next;
  }
};

// clang keeps only scalars in global registers, so a structure or a union is declared `extern` instead.
void seeRegister(Sema &S, Token &Next, std::vector<SourceLocation> &Changed) {
  if (Next.isNot(tok::kw_register) || !S.getCurScope() || S.getCurScope()->getParent())
    return;
  Preprocessor &PP = S.getPreprocessor();
  Token Type = PP.LookAhead(PP.LookAhead(0).is(tok::kw_volatile));
  auto *Named = dyn_cast_or_null<TypeDecl>(lookUp(S, Type));
  auto *Typedef = dyn_cast_or_null<TypedefNameDecl>(Named);
  if (Type.isOneOf(tok::kw_union, tok::kw_struct) || isa_and_nonnull<RecordDecl>(Named) ||
      (Typedef && Typedef->getUnderlyingType()->isRecordType())) {
    Next = tokenLike(Next, tok::kw_extern, PP.getIdentifierInfo("extern"));
    Changed.push_back(Next.getLocation());
  }
}

} // namespace

void takt::rewriteTokensForAvr(Sema &S, std::vector<SourceLocation> &WereRegisters) {
  S.getPreprocessor().setTokenWatcher(
      [&S, &WereRegisters, Naked = NakedFunctions(), Operands = AssemblyOperands()](const Token &Seen) mutable {
        // It is the parser's own token, which it has yet to look at.
        Token &Next = const_cast<Token &>(Seen);
        Operands.see(S, Next);
        Naked.see(S, Next);
        seeRegister(S, Next, WereRegisters);
      });
}
