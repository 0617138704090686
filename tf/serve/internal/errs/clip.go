package errs

import "strings"

// ClipName makes a name that a client chose fit for a log or a trace: short, and valid UTF-8.
func ClipName(name string) string { return clip(name, 256) }

// ClipMessage is like [ClipName] for an error's text, which may quote a request.
func ClipMessage(err error) string { return clip(err.Error(), 1024) }

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
