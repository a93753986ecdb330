from ccloop.cli.main import main

main()
