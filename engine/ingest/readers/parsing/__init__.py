"""Parsers that several readers share: text decoding, delimited cells, JSON, XML, tagged records and LaTeX."""
