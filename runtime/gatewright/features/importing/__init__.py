"""Turn the files of other eval tools into manifests."""
