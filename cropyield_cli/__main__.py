from cropyield_cli.cli import main

main()
