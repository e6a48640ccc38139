# Runs ANTLR on ClassAd.g4, and joins the lexer and parser into OUT/ClassAdGrammar.cpp, which compiles sooner than two.
execute_process(
  COMMAND ${ANTLR4} -Dlanguage=Cpp -Werror -no-listener -package generated -o ${OUT} ClassAd.g4
  COMMAND_ERROR_IS_FATAL ANY)

set(joined "")
foreach(class ClassAdLexer ClassAdParser)
  file(READ ${OUT}/${class}.cpp source)
  # ANTLR before 4.10 unpacks its tables before main, in every program. Put that off until the first parse.
  set(eager "${class}::Initializer ${class}::_init;")
  string(FIND "${source}" "${eager}" found)
  if(NOT found EQUAL -1)
    string(REPLACE "${eager}" "" source "${source}")
    string(REGEX REPLACE "(${class}::${class}\\([^{]*{)" "\\1\n  static Initializer once;" source "${source}")
  endif()
  string(APPEND joined "${source}")
endforeach()
file(WRITE ${OUT}/ClassAdGrammar.cpp "${joined}")
