from sgtgeo.cli import main

main()
