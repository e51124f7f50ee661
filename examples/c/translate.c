/* Translates its arguments, one sentence each.
 *
 *   cc translate.c $(pkg-config --cflags --libs halfpint) -o translate
 *   ./translate model.int8.safetensors "A dog runs."
 */
#include <halfpint.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: %s MODEL SENTENCE...\n", argv[0]);
    return 2;
  }
  char* error = NULL;
  halfpint_model* model = halfpint_open(argv[1], NULL, &error);
  int failed = !model;
  for (int i = 2; !failed && i < argc; ++i) {
    char* translation = halfpint_translate(model, argv[i], &error);
    failed = !translation;
    if (translation) puts(translation);
    halfpint_free(translation);
  }
  if (error) fprintf(stderr, "%s\n", error);
  halfpint_free(error);
  halfpint_close(model);
  return failed;
}
