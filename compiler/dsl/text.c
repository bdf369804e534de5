#include "dsl/text.h"

#include "support/numbers.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

int edit_distance(const char *a, const char *b) {
  enum { LONGEST = 255 };
  size_t length = strlen(b);
  if (length > LONGEST || strlen(a) > LONGEST)
    return INT_MAX;
  int row[LONGEST + 1]; // from the part of `a` seen so far to each prefix of `b`
  for (size_t j = 0; j <= length; j++)
    row[j] = (int)j;
  for (; *a; a++) {
    int diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      int replacing = diagonal + (*a != b[j - 1]);
      diagonal = row[j];
      row[j] = (int)min_of(replacing, min_of(row[j], row[j - 1]) + 1);
    }
  }
  return row[length];
}

bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

bool ends_with(const char *text, const char *suffix) {
  return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool is_identifier(const char *name) {
  const char *allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return *name && !(*name >= '0' && *name <= '9') && name[strspn(name, allowed)] == '\0';
}

bool is_taken_in_headers(const char *name) {
  static const char keywords[] =
      "alignas,alignof,and,and_eq,asm,auto,bitand,bitor,bool,break,case,catch,char,char8_t,char16_t,char32_t,class,"
      "co_await,co_return,co_yield,compl,concept,const,const_cast,consteval,constexpr,constinit,continue,decltype,"
      "default,delete,do,double,dynamic_cast,else,enum,explicit,export,extern,false,float,for,friend,goto,if,inline,"
      "int,long,mutable,namespace,new,noexcept,not,not_eq,nullptr,operator,or,or_eq,private,protected,public,register,"
      "reinterpret_cast,requires,restrict,return,short,signed,sizeof,static,static_assert,static_cast,struct,switch,"
      "template,this,thread_local,throw,true,try,typedef,typeid,typename,typeof,typeof_unqual,union,unsigned,using,"
      "virtual,void,volatile,wchar_t,while,xor,xor_eq";
  static const char declared[] = "__*,nncc_*,NNCC_*,int8_t,int16_t,int32_t,int64_t,uint8_t,uint16_t,uint32_t,uint64_t,"
                                 "size_t,NULL,errno,linux,unix";
  return glob_matches(keywords, name) || glob_matches(declared, name) || fnmatch("_[A-Z]*", name, 0) == 0 ||
         fnmatch("@(?(U)INT*|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)_@(MIN|MAX|WIDTH)", name, FNM_EXTMATCH) == 0;
}
