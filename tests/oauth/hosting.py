"""A stand-in for the web: names resolve from a table, and no request leaves the process."""

import httpx2

from builderhelp.oauth.client_metadata import MetadataDocuments

DOCUMENT_URL = "https://agent.example/client.json"
DOCUMENT = {
    "client_id": DOCUMENT_URL,
    "client_name": "Porch",
    "redirect_uris": ["http://127.0.0.1/callback", "http://127.0.0.1/cimd/callback"],
}
PUBLIC_ADDRESS = "93.184.215.14"


def hosted(answer=lambda _: httpx2.Response(200, json=DOCUMENT), addresses=(PUBLIC_ADDRESS,), **options):
    """The documents, and the list of requests made for them."""
    requests = []

    async def resolve(_):
        return list(addresses)

    def handle(request):
        requests.append(request)
        return answer(request)

    return MetadataDocuments(resolve, httpx2.MockTransport(handle), **options), requests
