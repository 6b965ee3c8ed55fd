from frame.cli import main

main()
