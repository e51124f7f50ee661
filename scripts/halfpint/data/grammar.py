"""Generate the demo's corpus from a small English-German grammar.

A model must learn more than a word list. German articles and adjectives agree in gender, number
and case; the verb comes second; participles go last, and so does the verb after `weil`.
"""

from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple, TypeVar

SEED = 1

Entry = TypeVar("Entry")


class Noun(NamedTuple):
    """A `Noun` holds the singular and plural in both languages, and the German gender."""

    english: str
    english_plural: str
    german: str
    german_plural: str
    gender: str


class Verb(NamedTuple):
    """A `Verb` holds the third person plural and singular, and the participle, per language."""

    english: str
    english_singular: str
    english_participle: str
    german: str
    german_singular: str
    german_participle: str


class Phrase(NamedTuple):
    english: str
    german: str


def _parse_entries(entry: Callable[..., Entry], rows: str) -> list[Entry]:
    return [entry(*row.split()) for row in rows.split(",")]


AGENTS = _parse_entries(
    Noun,
    """dog dogs Hund Hunde m, cat cats Katze Katzen f, child children Kind Kinder n,
    man men Mann Männer m, woman women Frau Frauen f, horse horses Pferd Pferde n,
    teacher teachers Lehrer Lehrer m, fox foxes Fuchs Füchse m, goat goats Ziege Ziegen f,
    girl girls Mädchen Mädchen n, baker bakers Bäcker Bäcker m,
    queen queens Königin Königinnen f""",
)
THINGS = _parse_entries(
    Noun,
    """ball balls Ball Bälle m, book books Buch Bücher n, lamp lamps Lampe Lampen f,
    apple apples Apfel Äpfel m, boat boats Boot Boote n, flower flowers Blume Blumen f,
    hat hats Hut Hüte m, picture pictures Bild Bilder n, bottle bottles Flasche Flaschen f,
    chair chairs Stuhl Stühle m""",
)
PLACES = _parse_entries(
    Noun,
    """house houses Haus Häuser n, tree trees Baum Bäume m, bridge bridges Brücke Brücken f,
    tower towers Turm Türme m, school schools Schule Schulen f, gate gates Tor Tore n""",
)
VERBS = _parse_entries(
    Verb,
    """see sees seen sehen sieht gesehen, find finds found finden findet gefunden,
    carry carries carried tragen trägt getragen, paint paints painted malen malt gemalt,
    buy buys bought kaufen kauft gekauft, need needs needed brauchen braucht gebraucht,
    hide hides hidden verstecken versteckt versteckt,
    wash washes washed waschen wäscht gewaschen""",
)
ADJECTIVES = _parse_entries(
    Phrase,
    """small klein, big groß, old alt, red rot, green grün, beautiful schön, heavy schwer,
    white weiß, strange seltsam""",
)
ADVERBS = _parse_entries(Phrase, "today heute, now jetzt, sometimes manchmal, perhaps vielleicht")
PREPOSITIONS = _parse_entries(Phrase, "behind hinter, beside neben, under unter")

# Each article comes with the ending of the adjective after it, for m, f, n and the plural.
GENDERS = "mfnp"
DEFINITE = {
    "nominative": ["der e", "die e", "das e", "die en"],
    "accusative": ["den en", "die e", "das e", "die en"],
    "dative": ["dem en", "der en", "dem en", "den en"],
}
INDEFINITE = {
    "nominative": ["ein er", "eine e", "ein es", "zwei e"],
    "accusative": ["einen en", "eine e", "ein es", "zwei e"],
    "dative": ["einem en", "einer en", "einem en", "zwei en"],
}


def generate(pair_count: int) -> Iterator[tuple[str, str]]:
    """Yield English-German sentence pairs, which are the same on every call."""
    random = Random(SEED)
    for _ in range(pair_count):
        english, german = _clause(random, subordinate=False)
        if random.random() < 0.25:
            reason = _clause(random, subordinate=True)
            english += f" because {reason.english}"
            german += f", weil {reason.german}"
        yield f"{english[0].upper()}{english[1:]}.", f"{german[0].upper()}{german[1:]}."


def _clause(random: Random, *, subordinate: bool) -> Phrase:
    plural = random.random() < 0.3
    subject = _noun_phrase(random, AGENTS, "nominative", plural)
    thing = _noun_phrase(random, THINGS + AGENTS, "accusative", random.random() < 0.3)
    place = adverb = Phrase("", "")
    if not subordinate and random.random() < 0.4:
        preposition = random.choice(PREPOSITIONS)
        landmark = _noun_phrase(random, PLACES, "dative", random.random() < 0.3)
        place = Phrase(
            f"{preposition.english} {landmark.english}", f"{preposition.german} {landmark.german}"
        )
    if not subordinate and random.random() < 0.3:
        adverb = random.choice(ADVERBS)

    verb = random.choice(VERBS)
    if random.random() < 0.4:
        english_verb = f"{'have' if plural else 'has'} {verb.english_participle}"
        finite, participle = "haben" if plural else "hat", verb.german_participle
    else:
        english_verb = verb.english if plural else verb.english_singular
        finite, participle = verb.german if plural else verb.german_singular, ""

    if subordinate:
        german = [subject.german, thing.german, participle, finite]
    elif adverb.german:
        german = [adverb.german, finite, subject.german, thing.german, place.german, participle]
    else:
        german = [subject.german, finite, thing.german, place.german, participle]
    english = [adverb.english, subject.english, english_verb, thing.english, place.english]
    return Phrase(" ".join(filter(None, english)), " ".join(filter(None, german)))


def _noun_phrase(random: Random, nouns: list[Noun], case: str, plural: bool) -> Phrase:
    noun, indefinite = random.choice(nouns), random.random() < 0.5
    articles = (INDEFINITE if indefinite else DEFINITE)[case]
    article, ending = articles[GENDERS.index("p" if plural else noun.gender)].split()
    english = noun.english_plural if plural else noun.english
    german = noun.german_plural if plural else noun.german
    if plural and case == "dative" and not german.endswith("n"):
        german += "n"
    if random.random() < 0.5:
        adjective = random.choice(ADJECTIVES)
        english, german = f"{adjective.english} {english}", f"{adjective.german}{ending} {german}"
    if not indefinite:
        english_article = "the"
    elif plural:
        english_article = "two"
    else:
        english_article = "an" if english[0] in "aeiou" else "a"
    return Phrase(f"{english_article} {english}", f"{article} {german}")
