"""The bundled sample, and the JSON Schemas of the stored records."""
