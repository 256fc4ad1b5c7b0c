package web

import (
	"strings"
	"testing"
)

func TestSecretsAreHidden(t *testing.T) {
	// In each text, § stands for the secret.
	for _, text := range []string{
		"DB_PASSWORD=§ ./load", "env PGPASSWORD=§", "load --api-key § -v", "load --token=§", "load -pass '§'", "GITHUB_TOKEN=§",
		"fs.s3a.secret.key=§", "fs.azure.account.key.store.blob.core.windows.net=§", "STRIPE_KEY=§", "clientSecret=§",
		"postgres://app:§@db/main", "https://host/x?a=1&access_token=§&b=2", "https://host/x?X-Amz-Signature=§", "https://host/x?sig=§",
		"curl -H 'Authorization: Bearer §' host", "curl -H 'Authorization: Basic §'", `curl -H "X-Api-Key: §"`, "curl -u app:§ host",
		`{"password": "§"}`, "-----BEGIN RSA PRIVATE KEY-----\n§", "the command `load --password §` exited",
	} {
		shown := hideSecrets(strings.Replace(text, "§", "hunter2hunter2", 1))
		if want := strings.NewReplacer("'§'", hidden, `"§"`, hidden, "\n§", hidden, "§", hidden).Replace(text); shown != want {
			t.Errorf("shown as %q, not %q", shown, want)
		}
	}
	for _, secret := range []string{"AKIA" + strings.Repeat("A", 16), "ghp_" + strings.Repeat("a", 36), "eyJhbGciOiJ9.eyJzdWIiOiJ9.c2ln"} {
		if shown := hideSecrets("use " + secret + " here"); shown != "use "+hidden+" here" {
			t.Errorf("shown as %q", shown)
		}
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	for _, text := range []string{
		"stream.num.map.output.key.fields=2", "mapreduce.partition.keypartitioner.options=-k1,2", "mapreduce.job.output.key.comparator.class=X",
		"sort --key 2 --key=3", "train --tokenizer bpe --max-tokens=100", "passes=3 bypass=1 author=x", "count passwords in the leak",
		"http://host:8080/path", "sort -u file", "task-0000000000000000000000001",
	} {
		if shown := hideSecrets(text); shown != text {
			t.Errorf("%q is shown as %q", text, shown)
		}
	}
}

func TestCommandLineHidesWholeArguments(t *testing.T) {
	shown := commandLine([]string{"load", "--password", "two words", "--secret=two more", "it's", ""})
	if want := "load --password " + hidden + " --secret=" + hidden + ` 'it'\''s' ''`; shown != want {
		t.Errorf("shown as %s", shown)
	}
}
