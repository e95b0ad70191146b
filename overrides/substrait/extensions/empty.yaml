# substrait-go sets its collection up with the first file that it loads.
urn: extension:tarn:empty
