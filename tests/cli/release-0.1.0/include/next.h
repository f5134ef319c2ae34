#define NEXT(i) ((i) + 1)
