"""The static site whose models run in the browser, under Pyodide."""
