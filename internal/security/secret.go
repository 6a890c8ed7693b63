package security

// Secret is a string that fmt, slog and encoders cannot reach.
//
// A String method would not do: fmt skips it for an unexported field and for a
// verb that does not fit. It never follows a pointer to a string.
type Secret struct{ text *string }

// NewSecret hides text. Empty text gives the zero Secret.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{text: &text}
}

// Reveal returns the text.
func (s Secret) Reveal() string {
	if s.text == nil {
		return ""
	}
	return *s.text
}
