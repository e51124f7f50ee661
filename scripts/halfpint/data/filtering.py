from halfpint.data.corpora import expected_languages as expected_languages
