from hierarq.cli import main

main()
