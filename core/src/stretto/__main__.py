from stretto.main import main

main()
