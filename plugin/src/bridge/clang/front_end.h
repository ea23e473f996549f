// What the parts of the front end share. Only clang has the symbols that they use, so the
// build makes those weak, and nothing in them runs in another host.

#pragma once

#include "../text.h"

#include "clang/Basic/Diagnostic.h"

#include <string>
#include <vector>

namespace clang {
class CompilerInstance;
class Decl;
class Preprocessor;
class Sema;
} // namespace clang

namespace takt {

// These four mirror pragmas.rs.
enum class Place : uint8_t { Anywhere, Loop, Function, Statement };

struct Reading {
  bool WellFormed;
  Place Belongs;
  // What is wrong with the pragma, or else what would be if it stood elsewhere. The caller owns it.
  char *Complaint;
};

struct Grammar {
  bool (*IsOurs)(Text Name);
  bool (*EndsWithKeyword)(Text Start);
  Reading (*Read)(Text Whole);
};

struct Dialect {
  Text Prelude;
  bool (*HasUnsignedBitFields)();
};

struct Pragma {
  clang::SourceLocation Loc;
  Place Belongs;
  std::string Tokens;
  std::string IfMisplaced;
  bool Attached = false;
};

// The pragmas read so far, in order, for as long as something waits to attach them.
std::vector<Pragma> &collectPragmas(const clang::Preprocessor &PP);
void forgetPragmas(const clang::Preprocessor &PP);

void registerSyntaxTreeHooks();
void registerAvrGccDialect(Dialect Given);
void passArgumentsAsGcc(clang::CompilerInstance &CI);
void rewriteTokensForAvr(clang::Sema &S, std::vector<clang::SourceLocation> &WereRegisters);
void noteForAvr(clang::Decl *D, const llvm::Twine &Text);

inline void reportError(clang::DiagnosticsEngine &Diagnostics, clang::SourceLocation Loc,
                        llvm::StringRef Message) {
  Diagnostics.Report(Loc, Diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Error, "%0"))
      << Message;
}

} // namespace takt
