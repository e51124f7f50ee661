from halfpint.cli import main

raise SystemExit(main())
