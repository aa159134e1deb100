"""Renderers of sections to HTML, PDF, spreadsheets and slides. They compute no results."""
