package cluster

import (
	"bytes"
	"embed"
	"text/template"
)

//go:embed templates
var templateFiles embed.FS

// values are the inputs of a template.
type values map[string]any

func render(name string, data values) ([]byte, error) {
	t, err := template.New(name).Option("missingkey=error").ParseFS(templateFiles, "templates/"+name)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = t.Execute(&content, data)
	return content.Bytes(), err
}

func renderTo(path, name string, data values) error {
	content, err := render(name, data)
	if err != nil {
		return err
	}
	return writeFile(path, content)
}
