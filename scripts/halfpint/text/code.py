"""Tell code from prose, so that a translation copies the one and translates the other.

A word of prose has letters, joined at most by hyphens, apostrophes or one slash. So a word is code
if it has a sigil in front, or a joiner or a change of case that no language writes. Markup can also
declare any text as code.
"""

_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_DASHED = r"[A-Za-z0-9_]++(?:-[A-Za-z0-9_]++)*+"
_PATH_PART = r"\.*+[A-Za-z0-9_*~+@-]++(?:\.[A-Za-z0-9_*-]++)*+"
_MAX_CHARACTERS = 2_000  # Of declared code. This bounds the search for an end that is missing.
_ANY_TEXT = rf".{{1,{_MAX_CHARACTERS}}}?"
_GNU_QUOTATION = r"[^`']{0,200}[^\s`]'(?!\w)"  # As in `this', which opens with a backtick too.

DECLARED_CODE = [
    rf"(?<![`\w])(?P<ticks>`++)(?!{_GNU_QUOTATION}){_ANY_TEXT}(?<!`)(?P=ticks)(?!`)",
    r"<(?P<element>(?i:code|kbd|samp|var|tt|pre|script|style)(?=[\s>])"
    r"""|\w++(?=[^<>]{0,500}(?:translate=["']?no\b|class=["'][^"']*\bnotranslate\b)))"""
    rf"{_ANY_TEXT}</(?P=element)>",
]

_MODIFIER = r"(?i:ctrl|alt|shift|cmd|meta|strg)"
_CODE_WORDS = [
    rf"(?:--(?=[A-Za-z]){_DASHED}|-[A-Za-z]\w?)(?:={_PATH_PART})?",  # -v, --format=json
    rf"(?:@:?|#){_NAME}(?:[./-]{_DASHED})*+",  # @user, #topic
    rf"(?:~|\.\.?)?(?:/{_PATH_PART})++/?|\\(?:\\{_PATH_PART})++",  # /var/lib, \\server\share
    rf"(?:{_PATH_PART}/)++{_DASHED}(?:\.[a-z0-9]++)++",  # docs/dog.md
    rf"(?:{_DASHED}|\*)?(?:\.[a-z][A-Za-z0-9_]++)++(?:\(\))?",  # photo.jpeg, .bashrc
    rf"(?=\w{{3}}){_DASHED}\.(?:[a-z]|[A-Z]{{2}}[A-Z0-9]{{1,2}})",  # main.c, photo.JPG
    rf"(?:{_MODIFIER}(?: ?\+ ?|-(?=\w\b)))++(?:[A-Za-z0-9]++|\S)",  # Ctrl+S
    rf"{_NAME}(?:(?:::|->){_NAME})++(?:\(\))?|{_NAME}\(\)",  # std::sort, main()
    r"_*+[A-Za-z0-9]++(?:_++[A-Za-z0-9]++)++_*+|__[A-Za-z0-9]++__",  # max_size
    r"(?:[A-Z](?=[a-z]{2}))?[a-z]++(?!In(?:nen)?\b)[A-Z][A-Za-z0-9]*+",  # getName, HttpClient
    r"(?=[IVX]{2})X{0,3}(?:IX|IV|V?I{0,3})",  # VIII
]
_WORD_START = r"""(?<![^\s(\[{<>"'`“‘„«|,;:\u3000-\u9fff\uff00-\uffef])"""
CODE_WORD = rf"{_WORD_START}(?:{'|'.join(_CODE_WORDS)})(?![A-Za-z0-9_\xc0-\u052f])"
# A line of letters and ordinary punctuation has no code word, unless it has one of these.
CODE_HINT = r"-(?<!\w-)-?[A-Za-z]|[a-z][A-Z]|\(\)|[IVX]{2}|(?:trl|lt)-"
