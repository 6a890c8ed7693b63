package layout_test

import (
	"fmt"
	"log"

	"github.com/holdfast/holdfast/layout"
)

func Example() {
	cluster, err := layout.New("prod")
	if err != nil {
		log.Fatal(err)
	}
	job, err := cluster.Job("billing")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Checkpoints().Path)
	fmt.Println(job.Checkpoints().Prefix)
	// Output:
	// /prod/jobs/billing/checkpoints
	// prod/completedCheckpoint/billing
}

func ExampleParseKey() {
	if file, ok := layout.ParseKey("prod/completedCheckpoint/billing/mzxw6ytboi2dk-nbswy3dpeb3w6-17"); ok {
		fmt.Printf("a %s of job %s in cluster %s\n", file.Kind, file.Job, file.Cluster.ID())
	}
	// Output: a checkpoint of job billing in cluster prod
}
