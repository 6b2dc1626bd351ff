"""Tools that show what the compiler did, and why. `docs/explorer.md` describes them.

trace        records each pass and each rewrite, and where every instruction came from
story        tells that of one source line; `page` shows all of it in a browser
misses       says why a lowering or a selection rule did not apply; `near_misses`, a combine
stage_check  runs the program after each pass, and finds the rewrite that changed its result
reports      prints the code, the time or the counts of each pass
"""
