// The ClassAd language. Text is read as bytes, and grammar.cpp turns the parse into an Expr.
grammar ClassAd;

whole : expr EOF ;

// From the tightest binding to the loosest.
expr
  : atom                                                        # Primary
  | expr '.' name                                               # Select
  | expr '[' expr ']'                                           # Subscript
  | <assoc=right> expr '?:' expr                                # Binary
  | ('+' | '-' | '!' | '~') expr                                # Unary
  | expr ('*' | '/' | '%') expr                                 # Binary
  | expr ('+' | '-') expr                                       # Binary
  | expr ('<<' | '>>' | '>>>') expr                             # Binary
  | expr ('<' | '<=' | '>' | '>=') expr                         # Binary
  | expr ('==' | '!=' | '=?=' | '=!=' | IS | ISNT) expr         # Binary
  | expr '&' expr                                               # Binary
  | expr '^' expr                                               # Binary
  | expr '|' expr                                               # Binary
  | expr '&&' expr                                              # Binary
  | expr '||' expr                                              # Binary
  | <assoc=right> expr '?' expr? ':' expr                       # Conditional
  ;

atom
  : CONSTANT                                                    # Constant
  | NUMBER                                                      # Number
  | STRING+                                                     # Strings
  | name ('(' (expr (',' expr)*)? ')')?                         # NameOrCall
  | '.' name                                                    # Absolute
  | '(' expr ')'                                                # Parentheses
  | '{' (expr (',' expr)*)? '}'                                 # List
  | '[' definition? (';' definition?)* ']'                      # Ad
  ;

definition : name '=' expr ;

name : WORD | QUOTED_NAME ;

CONSTANT
  : [tT] [rR] [uU] [eE]
  | [fF] [aA] [lL] [sS] [eE]
  | [uU] [nN] [dD] [eE] [fF] [iI] [nN] [eE] [dD]
  | [eE] [rR] [rR] [oO] [rR]
  ;
IS : [iI] [sS] ;
ISNT : [iI] [sS] [nN] [tT] ;
WORD : [a-zA-Z_] [a-zA-Z0-9_]* ;

NUMBER : '0' | [1-9] [0-9]* | [0-9]* '.' [0-9]+ EXPONENT? | [0-9]+ EXPONENT ;
fragment EXPONENT : [eE] [+\-]? [0-9]+ ;

STRING : '"' (~["\\] | '\\' .)* '"' ;
QUOTED_NAME : '\'' (~['\\] | '\\' .)* '\'' ;

BLANK : [ \t\n\u000b\f\r]+ -> skip ;
LINE_COMMENT : '//' ~[\n]* -> skip ;
COMMENT : '/*' COMMENT_TEXT '*'+ '/' -> skip ;
fragment COMMENT_TEXT : (~[*] | '*'+ ~[*/])* ;

// No rule takes these. They are tokens so that each mistake gets a message of its own.
BAD_NUMBER : '.'? [0-9] [a-zA-Z0-9_.]* ;
UNCLOSED : '"' (~["\\] | '\\' .)* | '\'' (~['\\] | '\\' .)* | '/*' COMMENT_TEXT ;
STRAY : . ;
