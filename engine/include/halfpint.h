/* libhalfpint translates text with a halfpint model file. See docs/guides/embedding.md.
 *
 * All text is UTF-8. A function that fails returns NULL and, unless `error` is NULL, sets `*error`
 * to a message, which the caller frees with halfpint_free. That is NULL after a success, and if no
 * memory was left for the message.
 * No file or text makes a function abort, throw or print.
 */
#ifndef HALFPINT_H
#define HALFPINT_H

#include <stddef.h>

#if defined(__GNUC__)
#define HALFPINT_API __attribute__((visibility("default")))
#else
#define HALFPINT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A loaded model. It never changes, so any number of threads may translate with it at once. */
typedef struct halfpint_model halfpint_model;

/* Zero the whole struct, and then set what you need: zero or NULL gives a field's default. */
typedef struct halfpint_options {
  const char* dtype;  /* "int8", "bf16" or "fp32". Default: int8 for a binarized file, else fp32. */
  const char* kernel; /* Such as "avx2" or "portable". Default: the fastest that the CPU has. */
  int threads;        /* The most threads that one call uses, up to 1024. Default: 1. */
  int beam;           /* The beam size, up to 64. Default: 1, which is greedy search. */
  int batch_size;     /* The most sentences that a thread decodes at a time. Default: 32. */
  int no_shortlist;   /* Nonzero searches the whole vocabulary, even if there is a shortlist. */
  size_t reserved[8]; /* Room for later options. */
} halfpint_options;

/* These load a model from a file, or from a file's bytes, which are not needed after the call.
 * `options` may be NULL. */
HALFPINT_API halfpint_model* halfpint_open(const char* path, const halfpint_options* options,
                                           char** error);
HALFPINT_API halfpint_model* halfpint_open_memory(const void* bytes, size_t size,
                                                  const halfpint_options* options, char** error);

/* Translates text that has one sentence a line, and returns as many lines, for halfpint_free. */
HALFPINT_API char* halfpint_translate(halfpint_model* model, const char* utf8, char** error);

/* Does the same into the given language, such as "de". A model with several targets needs this. */
HALFPINT_API char* halfpint_translate_to(halfpint_model* model, const char* utf8,
                                         const char* language, char** error);

/* These return the model's language codes, which live as long as it does. "mul" means several, and
 * "und" that the file does not say. */
HALFPINT_API const char* halfpint_source_language(const halfpint_model* model);
HALFPINT_API const char* halfpint_target_language(const halfpint_model* model);

/* Returns the library's version, such as "0.1.0". */
HALFPINT_API const char* halfpint_version(void);

/* Frees a translation or an error message. NULL is allowed. */
HALFPINT_API void halfpint_free(char* text);

/* Frees a model, once no thread is using it. NULL is allowed. */
HALFPINT_API void halfpint_close(halfpint_model* model);

#ifdef __cplusplus
}
#endif

#endif /* HALFPINT_H */
