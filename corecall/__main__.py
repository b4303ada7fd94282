from corecall.cli import main

main()
