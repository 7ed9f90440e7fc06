"""Result tables: their storage, queries, text summaries, charts and exports."""
