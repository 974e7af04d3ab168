from nnrun.cli.main import main

main()
