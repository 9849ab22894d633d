from mcr.flows.cli import main

main()
