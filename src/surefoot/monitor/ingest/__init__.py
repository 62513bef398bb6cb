"""From what a service sends to stored trials: decoded, redacted, put in the inbox, and assembled from there."""
