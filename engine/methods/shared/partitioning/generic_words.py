"""English words that say nothing about a community's subject, and so are never part of its name."""

CONNECTIVES = """
    across along also although among amongst another around based behind beyond considered despite either even ever
    every hence however instead just much near neither often onto per rather really since still therefore though
    throughout thus toward towards upon use used using versus via vs whether within without yet
    """
"""Function words that the stop words lack. Like those, they end a noun phrase."""

GENERIC_WORDS = """
    abstract abstracts acm approach approaches article author authors brief case chapter commentary conference demo
    demonstration editorial extended ieee international introduction invited keynote overview panel paper papers
    poster preliminary proceedings report reports results review revisited session sessions special studies study
    summary survey symposium talk track tutorial version workshop

    best better different effect effective effects efficient few first good great impact improve improved improving
    last many new next novel one possible recent role second several simple three two various way ways

    agenda announcement announcements answer attached attachment call comments congratulations copy dear draft drafts
    e-mail email final follow-up fw fwd fyi hello help hey hi important info invitation issue issues letter letters
    list lunch meeting meetings memo memos message mtg need note notes notice notification please question questions
    re reminder reminders reply request requests response responses revised status stuff subject thank thanks thing
    things untitled update updated updates urgent

    afternoon apr april aug august birthday daily day days dec december dinner evening feb february friday happy
    holiday jan january july june march monday month monthly morning night nov november now oct october party saturday
    sept september sunday thursday today tomorrow tonight tuesday vacation wednesday week weekend weekly year years
    yesterday

    building designing developing exploring get getting go going got let like look make making see supporting take
    understanding want
    """
"""Words about the form of a paper, vague modifiers, the routine of mail, dates, and light verbs."""

BROAD_WORDS = """
    algorithm analysis application change code computer content control data deal design development end engineering
    environment evaluation event experience framework generation group human information level long management method
    model number object patient people performance plan problem process processing program project research service
    short structure support system team technique technology test time tool type user work
    """
"""Words, in the singular, that are too broad for a name of their own but can be part of a phrase."""
