from ptrgen.cli import main

main()
