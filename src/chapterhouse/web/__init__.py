"""The reader that `chapters ui` serves. Nothing else imports it, or the web stack."""
