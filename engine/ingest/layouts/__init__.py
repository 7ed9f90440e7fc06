"""Conversion of tables whose rows are not events, such as matrices and Gephi's time sets, to tables of events."""
