package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"

	"tarn/internal/storage"
)

// ReadGlue asks Glue about DATABASE.TABLE.
func ReadGlue(ctx context.Context, name string) (*Catalog, error) {
	database, table, ok := strings.Cut(name, ".")
	if !ok || database == "" || table == "" {
		return nil, fmt.Errorf("%q names no table in Glue: write DATABASE.TABLE", name)
	}
	settings, err := storage.AWSSettings(ctx)
	if err != nil {
		return nil, err
	}
	client := glue.NewFromConfig(settings)
	described, err := client.GetTable(ctx, &glue.GetTableInput{DatabaseName: &database, Name: &table})
	if err != nil {
		return nil, fmt.Errorf("ask Glue in %s about %s: %w", settings.Region, name, err)
	}
	t := described.Table
	if t == nil || t.StorageDescriptor == nil || aws.ToString(t.StorageDescriptor.Location) == "" {
		return nil, fmt.Errorf("%s has no location in Glue", name)
	}
	c := &Catalog{Table: []string{database, table}, Location: asFolder(*t.StorageDescriptor.Location), Properties: map[string]string{}, Listed: true}
	for _, key := range t.PartitionKeys {
		c.Keys = append(c.Keys, strings.ToLower(aws.ToString(key.Name)))
	}
	for property, value := range t.Parameters {
		c.Properties[strings.ToLower(property)] = value
	}
	// With a projection, Athena ignores the partitions that Glue has.
	request := &glue.GetPartitionsInput{DatabaseName: &database, TableName: &table, ExcludeColumnSchema: new(true), MaxResults: new(int32(1000))}
	for more := len(c.Keys) > 0 && !c.projected(); more; more = aws.ToString(request.NextToken) != "" {
		// The SDK's paginator takes the client as an interface, which would link all of Glue's operations.
		page, err := client.GetPartitions(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("list the partitions of %s: %w", name, err)
		}
		for _, p := range page.Partitions {
			if p.StorageDescriptor != nil {
				c.Partitions = append(c.Partitions, aws.ToString(p.StorageDescriptor.Location))
			}
		}
		request.NextToken = page.NextToken
	}
	return c, nil
}
