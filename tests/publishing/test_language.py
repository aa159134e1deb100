def test_command_output_uses_report_language(project, cli):
    process = cli(
        "--set", "report.language=es", "--set", "capacity.limit=50", "--format", "pdf,html"
    )
    assert process.out.splitlines()[-2:] == [
        "Como no se indicó el volumen, el límite es de 50 por cada 1.000 casos, el tamaño de la "
        "prueba: el 5\u00a0%. Añada [volume] para contar la capacidad por periodo.",
        "Archivos guardados en output: decision.json, report.html, report.pdf, results.json",
    ]
    assert cli("email", "--draft", "a.eml").out.startswith("El borrador está en a.eml.")
    assert cli("publish", "--site", "site").out.startswith("Publicado en site")
