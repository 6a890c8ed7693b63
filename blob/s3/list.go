package s3

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/holdfast/holdfast/blob"
)

// pageSize is S3's limit for both a listing and a batch of deletes.
const pageSize = 1000

var errListingStuck = errors.New("the server cut the listing short and gave no way to go on")

// pager fetches one page. The first token, and the one after the last page, is "".
type pager func(ctx context.Context, prefix, delimiter, token string) (infos []blob.Info, next string, err error)

func listPages(ctx context.Context, dir, delimiter string, page pager) iter.Seq2[blob.Info, error] {
	return func(yield func(blob.Info, error) bool) {
		for token, more := "", true; more; more = token != "" {
			infos, next, err := page(ctx, prefixOf(dir), delimiter, token)
			if err == nil && next != "" && next == token {
				err = errListingStuck
			}
			if err := cmp.Or(err, ctx.Err()); err != nil {
				yield(blob.Info{}, opError("list", dir, err))
				return
			}
			for _, info := range infos {
				if info.IsDir {
					info = blob.Info{Key: strings.TrimSuffix(info.Key, "/"), IsDir: true}
				}
				// Consoles and Hadoop mark directories with objects whose names end in a slash.
				if blob.CheckKey(info.Key) == nil && info.Key != dir && !yield(info, nil) {
					return
				}
			}
			token = next
		}
	}
}

func (b *s3Bucket) List(ctx context.Context, dir string) iter.Seq2[blob.Info, error] {
	return listPages(ctx, dir, "", b.page)
}

func (b *s3Bucket) ListDir(ctx context.Context, dir string) iter.Seq2[blob.Info, error] {
	return listPages(ctx, dir, "/", b.page)
}

func (b *s3Bucket) page(ctx context.Context, prefix, delimiter, token string) ([]blob.Info, string, error) {
	reply, err := b.client.ListObjectsV2(ctx, &awss3.ListObjectsV2Input{
		Bucket: &b.name, Prefix: unlessEmpty(prefix), Delimiter: unlessEmpty(delimiter), ContinuationToken: unlessEmpty(token),
		MaxKeys:      aws.Int32(pageSize),
		EncodingType: types.EncodingTypeUrl, // XML cannot carry every key.
	})
	if err != nil {
		return nil, "", err
	}
	infos, err := infosOf(reply)
	switch next := aws.ToString(reply.NextContinuationToken); {
	case err != nil || !aws.ToBool(reply.IsTruncated):
		return infos, "", err
	case next == "":
		return nil, "", errListingStuck
	default:
		return infos, next, nil
	}
}

func infosOf(reply *awss3.ListObjectsV2Output) (infos []blob.Info, err error) {
	for _, object := range reply.Contents {
		infos = append(infos, blob.Info{Key: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), ModTime: aws.ToTime(object.LastModified)})
	}
	for _, dir := range reply.CommonPrefixes {
		infos = append(infos, blob.Info{Key: aws.ToString(dir.Prefix), IsDir: true})
	}
	// Some servers ignore the request to encode.
	for i := 0; i < len(infos) && reply.EncodingType == types.EncodingTypeUrl; i++ {
		if infos[i].Key, err = url.QueryUnescape(infos[i].Key); err != nil {
			return nil, err
		}
	}
	return infos, nil
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
