from hamwise.cli.main import main

main()
