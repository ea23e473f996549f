// Writes the attribute and the pragmas into the syntax tree, as notes that clang's own code
// generation carries into IR, where facts/note.rs reads them. Being in the tree, they also survive
// template instantiation and precompiled headers.

#include "front_end.h"
#include "tracked_lines.h"

#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/Basic/TargetInfo.h"
#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/FrontendPluginRegistry.h"
#include "clang/Sema/Sema.h"
#include "clang/Sema/SemaConsumer.h"

using namespace clang;
using namespace takt;

namespace {

struct SinglePathAttribute : ParsedAttrInfo {
  SinglePathAttribute() {
    static constexpr Spelling Names[] = {{ParsedAttr::AS_GNU, "takt_single_path"},
                                         {ParsedAttr::AS_GNU, "takt_constant_time"}};
    Spellings = Names;
  }

  AttrHandling handleDeclAttribute(Sema &S, Decl *D, const ParsedAttr &Attr) const override {
    bool IsTimed = Attr.getNormalizedFullName() == "takt_constant_time";
    if (!isa<FunctionDecl>(D)) {
      reportError(S.getDiagnostics(), Attr.getLoc(),
                  IsTimed ? "TAKT_CONSTANT_TIME applies only to functions"
                          : "TAKT_SINGLE_PATH applies only to functions");
      return AttributeNotApplied;
    }
    StringRef Note = IsTimed ? "takt.constant-time" : "takt.single-path";
    D->addAttr(AnnotateAttr::Create(S.Context, Note, nullptr, 0, Attr.getRange()));
    return AttributeApplied;
  }
};

// The cycles come in an `annotate` attribute beside it, which clang evaluates, in templates too.
struct DeadlineAttribute : ParsedAttrInfo {
  DeadlineAttribute() {
    static constexpr Spelling Names[] = {{ParsedAttr::AS_GNU, "takt_deadline"}};
    Spellings = Names;
  }

  AttrHandling handleDeclAttribute(Sema &S, Decl *D, const ParsedAttr &Attr) const override {
    if (isa<FunctionDecl>(D))
      return AttributeApplied;
    reportError(S.getDiagnostics(), Attr.getLoc(), "TAKT_DEADLINE applies only to functions");
    return AttributeNotApplied;
  }
};

Stmt *withoutAttributes(Stmt *S) {
  while (auto *Attributed = dyn_cast<AttributedStmt>(S))
    S = Attributed->getSubStmt();
  return S;
}

// Where the statement under a loop, a label or an attribute is stored.
Stmt *&bodyOf(Stmt *S) {
  return *(isa<DoStmt>(S) ? S->child_begin()
                          : std::next(S->child_begin(), llvm::range_size(S->children()) - 1));
}

bool isLoop(Stmt *S) { return isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(S); }

// Whether a child of `Parent` is a statement of its own, unlike a condition.
bool isStatementOf(Stmt *Parent, Stmt *Child) {
  if (auto *If = dyn_cast<IfStmt>(Parent))
    return Child == If->getThen() || Child == If->getElse();
  if (isLoop(Parent) || isa<LabelStmt, SwitchCase>(Parent))
    return Child == bodyOf(Parent);
  return isa<CompoundStmt>(Parent);
}

// The declaration that a statement is, under any labels.
DeclStmt *declarationIn(Stmt *S) {
  while (isa<LabelStmt, SwitchCase>(S))
    S = bodyOf(S);
  return dyn_cast<DeclStmt>(S);
}

// Inserts statements that become one call each, with a note as its argument.
class NoteWriter {
  Sema &S;
  ASTContext &Context;
  SourceLocation Loc;

  Expr *call(StringRef Note) {
    QualType Ty = Context.getStringLiteralArrayType(Context.CharTy, Note.size());
    Expr *Text = StringLiteral::Create(Context, Note, StringLiteralKind::Ordinary, false, Ty, Loc);
    Expr *Call = S.BuildBuiltinCallExpr(Loc, Builtin::BI__builtin_allow_runtime_check, Text);
    if (!Context.getLangOpts().CPlusPlus)
      return Call;
    // Constant evaluation must get past the call. Code generation folds this test away.
    Expr *Skip = S.BuildBuiltinCallExpr(Loc, Builtin::BI__builtin_is_constant_evaluated, {});
    return BinaryOperator::Create(Context, Skip, Call, BO_LOr, Context.BoolTy, VK_PRValue,
                                  OK_Ordinary, Loc, {});
  }

public:
  NoteWriter(Sema &S, SourceLocation Loc) : S(S), Context(S.Context), Loc(Loc) {}

  void insertBefore(Stmt *&Slot, StringRef Note) {
    // Braces would end the scope of a declaration, and hide a block's [[likely]].
    if (DeclStmt *Declaration = declarationIn(Slot))
      return insertInto(*Declaration, Note);
    if (isa<AttributedStmt>(Slot) && isa<CompoundStmt>(withoutAttributes(Slot)))
      return insertBefore(bodyOf(Slot), Note);
    Stmt *Discarded =
        CStyleCastExpr::Create(Context, Context.VoidTy, VK_PRValue, CK_ToVoid, call(Note), nullptr,
                               {}, Context.getTrivialTypeSourceInfo(Context.VoidTy), Loc, Loc);
    Slot = CompoundStmt::Create(Context, {Discarded, Slot}, {}, Slot->getBeginLoc(),
                                Slot->getEndLoc());
  }

  void insertInto(DeclStmt &Declaration, StringRef Note) {
    auto *Holder = VarDecl::Create(Context, (*Declaration.decl_begin())->getLexicalDeclContext(),
                                   Loc, Loc, &Context.Idents.get("__takt_note"), Context.BoolTy,
                                   Context.getTrivialTypeSourceInfo(Context.BoolTy), SC_None);
    Holder->setInit(call(Note));
    Holder->addAttr(UnusedAttr::CreateImplicit(Context));
    SmallVector<Decl *> Group{Holder};
    llvm::append_range(Group, Declaration.decls());
    Declaration.setDeclGroup(DeclGroupRef::Create(Context, Group.data(), Group.size()));
  }
};

// Finds what each pragma in a declaration stands at, by source order.
class Attacher : public DynamicRecursiveASTVisitor {
  struct Bound {
    Pragma *Stated;
    Stmt **Slot;
    // A loop or a label, which `Slot` holds, perhaps under attributes.
    Stmt *Target;
  };

  Sema &S;
  MutableArrayRef<Pragma> Pragmas;
  SmallVector<Bound> Bounds;
  llvm::MapVector<Pragma *, FunctionDecl *> Holders;
  SmallVector<std::pair<Pragma *, Stmt **>> Markers;
  // Every `goto` and `switch`, with where it is stored.
  SmallVector<std::pair<Stmt *, Stmt **>> Jumps;
  llvm::SmallPtrSet<LabelDecl *, 4> Passed, AddressTaken;
  // With the end of the last jump.
  llvm::DenseMap<LabelDecl *, SourceLocation> JumpedBackTo;
  // Those that give a statement expression its value, which braces would take away.
  llvm::SmallPtrSet<Stmt *, 4> Results;

  bool isWithin(Stmt *Inner, SourceRange Range) {
    return S.getSourceManager().isPointWithin(Inner->getBeginLoc(), Range.getBegin(), Range.getEnd());
  }

  // Whether a jump may get into a loop past the statement that starts it.
  bool enters(Stmt *Jump, SourceRange Loop) {
    auto IsInside = [&](LabelDecl *Label) {
      return Label->getStmt() && isWithin(Label->getStmt(), Loop);
    };
    if (isWithin(Jump, Loop))
      return false;
    if (auto *Goto = dyn_cast<GotoStmt>(Jump))
      return IsInside(Goto->getLabel());
    if (auto *Switch = dyn_cast<SwitchStmt>(Jump)) {
      SwitchCase *Case = Switch->getSwitchCaseList();
      while (Case && !isWithin(Case, Loop))
        Case = Case->getNextSwitchCase();
      return Case;
    }
    return any_of(AddressTaken, IsInside);
  }

  SmallVector<Pragma *> between(SourceLocation From, SourceLocation To, Place Belongs) {
    SmallVector<Pragma *> Found;
    if (From.isInvalid() || To.isInvalid())
      return Found;
    auto FirstAfter = [&](SourceLocation Loc) {
      return llvm::partition_point(Pragmas, [&](const Pragma &P) {
        return S.getSourceManager().isBeforeInTranslationUnit(P.Loc, Loc);
      });
    };
    for (Pragma *P = FirstAfter(From), *End = FirstAfter(To); P < End; ++P)
      if (P->Belongs == Belongs)
        Found.push_back(P);
    return Found;
  }

  // Inner functions are visited later, so the innermost one wins.
  void claimFor(FunctionDecl *Function, Stmt *Body) {
    for (Place Belongs : {Place::Function, Place::Statement})
      for (Pragma *P : between(Body->getBeginLoc(), Body->getEndLoc(), Belongs))
        Holders[P] = Function;
  }

  static std::string note(StringRef Role, unsigned Number, const Pragma &P) {
    return ("takt." + Role + " " + Twine(Number) + " " + P.Tokens).str();
  }

public:
  Attacher(Sema &S, MutableArrayRef<Pragma> Pragmas) : S(S), Pragmas(Pragmas) {}

  bool VisitFunctionDecl(FunctionDecl *Function) override {
    if (Function->doesThisDeclarationHaveABody() && Function->getBody())
      claimFor(Function, Function->getBody());
    if (!Function->isImplicit())
      for (Pragma *P : between(Pragmas.front().Loc, Function->getEndLoc(), Place::Anywhere))
        if (!P->Attached)
          Holders.insert({P, Function});
    return true;
  }

  bool VisitLambdaExpr(LambdaExpr *Lambda) override {
    claimFor(Lambda->getCallOperator(), Lambda->getBody());
    return true;
  }

  bool VisitLabelStmt(LabelStmt *Label) override {
    Passed.insert(Label->getDecl());
    return true;
  }

  bool VisitGotoStmt(GotoStmt *Goto) override {
    if (Passed.contains(Goto->getLabel()))
      JumpedBackTo[Goto->getLabel()] = Goto->getEndLoc();
    return true;
  }

  bool VisitAddrLabelExpr(AddrLabelExpr *Address) override {
    AddressTaken.insert(Address->getLabel());
    return true;
  }

  bool VisitStmtExpr(StmtExpr *Expression) override {
    Stmt *Result = Expression->getSubStmt()->body_back();
    while (isa_and_nonnull<LabelStmt, AttributedStmt>(Result))
      Result = bodyOf(Result);
    if (isa_and_nonnull<Expr>(Result))
      Results.insert(Result);
    return true;
  }

  bool VisitStmt(Stmt *Parent) override {
    if (isa<Expr, AttributedStmt, DeclStmt>(Parent))
      return true;
    Stmt *Previous = nullptr;
    for (Stmt *&Child : Parent->children()) {
      if (!Child)
        continue;
      Stmt *Target = withoutAttributes(Child);
      SourceLocation From = Previous ? Previous->getEndLoc() : Parent->getBeginLoc();
      if (isa<GotoStmt, IndirectGotoStmt, SwitchStmt>(Target))
        Jumps.push_back({Target, &Child});
      if (isStatementOf(Parent, Child))
        for (Pragma *P : between(From, Child->getBeginLoc(), Place::Statement))
          Markers.push_back({P, &Child});
      if (isLoop(Target) || isa<LabelStmt>(Target)) {
        // Just after a label, a pragma is the label's unless a loop follows.
        Stmt *Next = isLoop(Target) ? Target : withoutAttributes(bodyOf(Target));
        if (isLoop(Next) || isa<LabelStmt>(Next))
          Next = Target;
        for (Pragma *P : between(From, Next->getBeginLoc(), Place::Loop))
          Bounds.push_back({P, &Child, Target});
      }
      Previous = Child;
    }
    return true;
  }

  void writeNotes() {
    for (auto [P, Function] : Holders) {
      unsigned Line = S.getSourceManager().getPresumedLineNumber(P->Loc);
      Function->addAttr(
          AnnotateAttr::CreateImplicit(S.Context, note("function", Line, *P), nullptr, 0));
      P->Attached |= P->Belongs != Place::Statement;
    }
    for (auto [P, Slot] : Markers) {
      // A jump to the statement counts too.
      while (isa<LabelStmt, SwitchCase>(*Slot))
        Slot = &bodyOf(*Slot);
      if (Results.contains(withoutAttributes(*Slot)))
        continue;
      NoteWriter(S, (*Slot)->getBeginLoc())
          .insertBefore(*Slot, note("statement", P - Pragmas.begin(), *P));
      P->Attached = true;
    }
    for (auto [P, Slot, Target] : Bounds) {
      auto *Label = dyn_cast<LabelStmt>(Target);
      if (Label && !JumpedBackTo.contains(Label->getDecl()) &&
          !AddressTaken.contains(Label->getDecl()))
        continue;
      unsigned Serial = P - Pragmas.begin();
      NoteWriter Writer(S, Target->getBeginLoc());
      if (!declarationIn(Target)) {
        SourceRange Loop = Target->getSourceRange();
        if (Label) {
          auto *Function = cast<Decl>(Label->getDecl()->getDeclContext());
          Loop.setEnd(AddressTaken.contains(Label->getDecl()) ? Function->getEndLoc()
                                                              : JumpedBackTo[Label->getDecl()]);
        }
        for (auto [Jump, JumpSlot] : Jumps)
          if (enters(Jump, Loop))
            Writer.insertBefore(*JumpSlot, note("entry", Serial, *P));
        Writer.insertBefore(*Slot, note("entry", Serial, *P));
      }
      Writer.insertBefore(bodyOf(Target), note("body", Serial, *P));
      P->Attached = true;
    }
  }
};

// In the IR, a `const volatile` variable looks like any constant. Its value may be patched in.
void noteVolatileConstants(Decl *D) {
  if (isa<NamespaceDecl, LinkageSpecDecl>(D))
    for (Decl *Inner : cast<DeclContext>(D)->decls())
      noteVolatileConstants(Inner);
  auto *Variable = dyn_cast<VarDecl>(D);
  if (!Variable)
    return;
  ASTContext &Context = D->getASTContext();
  QualType Element = Context.getBaseElementType(Variable->getType());
  const RecordDecl *Record = Element->getAsRecordDecl();
  if (Element.isConstQualified() &&
      (Element.isVolatileQualified() || (Record && Record->hasVolatileMember())))
    D->addAttr(AnnotateAttr::CreateImplicit(Context, "takt.volatile", nullptr, 0));
}

// A timed access is that of the next statement, and IR does not show where statements end.
struct StatementMarker : DynamicRecursiveASTVisitor {
  Sema &S;
  bool IsTimed = false;
  SmallVector<Stmt **> Starts;

  explicit StatementMarker(Sema &S) : S(S) {}

  bool VisitDeclRefExpr(DeclRefExpr *Reference) override { return see(Reference->getDecl()->getDeclName()); }

  bool VisitUnresolvedLookupExpr(UnresolvedLookupExpr *Lookup) override { return see(Lookup->getName()); }

  bool see(DeclarationName Name) {
    const IdentifierInfo *Word = Name.getAsIdentifierInfo();
    IsTimed |= Word && (Word->isStr("__takt_gap") || Word->isStr("__takt_start"));
    return true;
  }

  bool VisitStmt(Stmt *Parent) override {
    if (isLoop(Parent))
      Starts.push_back(&bodyOf(Parent));
    else if (auto *Block = dyn_cast<CompoundStmt>(Parent); Block && Block != Valued && !Block->body_empty())
      for (Stmt *&Child : llvm::drop_begin(Block->body()))
        Starts.push_back(&Child);
    else if (auto *Expression = dyn_cast<StmtExpr>(Parent))
      Valued = Expression->getSubStmt();
    return true;
  }

  void mark(Decl *D) {
    TraverseDecl(D);
    for (Stmt **Slot : IsTimed ? ArrayRef(Starts) : ArrayRef<Stmt **>()) {
      while (isa<LabelStmt, SwitchCase>(*Slot))
        Slot = &bodyOf(*Slot);
      // A fall-through must stay next to its case.
      if (!isa<NullStmt>(withoutAttributes(*Slot)))
        NoteWriter(S, (*Slot)->getBeginLoc()).insertBefore(*Slot, "takt.next");
    }
  }

private:
  // That of a statement expression, whose value braces would take away.
  Stmt *Valued = nullptr;
};

// Sees each definition before code generation does.
class Consumer : public SemaConsumer {
  Preprocessor &PP;
  std::vector<Pragma> &Pragmas;
  Sema *S = nullptr;

  // After an error the tree has holes, and no code will be generated.
  bool isIdle() const { return Pragmas.empty() || PP.getDiagnostics().hasErrorOccurred(); }

  void attachIn(Decl *D) {
    if (!isIdle()) {
      Attacher Visitor(*S, Pragmas);
      Visitor.TraverseDecl(D);
      Visitor.writeNotes();
    }
    auto IsUsed = [&](StringRef Name) {
      auto Found = S->Context.getTranslationUnitDecl()->lookup(&S->Context.Idents.get(Name));
      return !Found.empty() && Found.front()->isReferenced();
    };
    if (!PP.getDiagnostics().hasErrorOccurred() && (IsUsed("__takt_gap") || IsUsed("__takt_start")))
      StatementMarker(*S).mark(D);
  }

public:
  explicit Consumer(Preprocessor &PP) : PP(PP), Pragmas(collectPragmas(PP)) {}
  ~Consumer() override { forgetPragmas(PP); }

  void InitializeSema(Sema &Given) override { S = &Given; }

  // Instantiations come here too, since one may be made before its template has got here.
  bool HandleTopLevelDecl(DeclGroupRef Group) override {
    for (Decl *D : Group) {
      if (PP.getTargetInfo().getTriple().getArch() == llvm::Triple::avr)
        noteVolatileConstants(D);
      attachIn(D);
    }
    return true;
  }

  void HandleInlineFunctionDefinition(FunctionDecl *Function) override { attachIn(Function); }

  void HandleTranslationUnit(ASTContext &) override {
    if (isIdle())
      return;
    for (const Pragma &P : Pragmas)
      if (!P.Attached && P.Belongs != Place::Anywhere)
        reportError(PP.getDiagnostics(), P.Loc, P.IfMisplaced);
  }
};

struct Action : PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &CI, StringRef) override {
    // Errors need source lines. This mode puts them into the IR, but not into the object file.
    CodeGenOptions &Options = CI.getCodeGenOpts();
    if (Options.getDebugInfo() == llvm::codegenoptions::NoDebugInfo) {
      Options.setDebugInfo(llvm::codegenoptions::LocTrackingOnly);
      Options.DwarfDebugFlags = TrackedLinesFlag;
    }
    return std::make_unique<Consumer>(CI.getPreprocessor());
  }

  bool ParseArgs(const CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }

  ActionType getActionType() override { return AddBeforeMainAction; }
};

} // namespace

void takt::registerSyntaxTreeHooks() {
  static ParsedAttrInfoRegistry::Add<SinglePathAttribute> Attribute("takt", "TAKT_SINGLE_PATH");
  static ParsedAttrInfoRegistry::Add<DeadlineAttribute> Deadline("takt-deadline", "TAKT_DEADLINE");
  static FrontendPluginRegistry::Add<Action> Notes("takt", "Attaches Takt's pragmas");
}
